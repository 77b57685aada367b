# All three tracks on built-in scenes and puzzles, with no key and no GPU.
suites:
  perception: {path: builtin, count: 8}
  prediction: {path: builtin, count: 8}
  procedure: {path: builtin, count: 5}
models:
  - control/oracle
  - control/talker
  - control/shortcut
  - control/frozen
  - {name: smolvlm2-500m, setting: flattened}
judges:
  perception: {method: blind, model: smolvlm2-500m}
  prediction: {method: outcome}
  procedure: {method: rules}
prediction_input: last_frame
whisper: base
audit: 1
