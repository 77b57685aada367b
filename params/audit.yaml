# The audit of the five methods that need no key, as in docs/audit.md.
suites:
  perception: {path: builtin, count: 14}
  prediction: {path: builtin, count: 14}
  procedure: {path: builtin, count: 15}
models:
  - control/oracle
  - control/frozen
judges:
  perception: {method: blind}
  prediction: [{method: outcome}, {method: motion}]
  procedure: [{method: rules}, {method: ending}]
prediction_input: last_frame
whisper: base
seed: 7
audit: 15
