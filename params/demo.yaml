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
  # A baseline. It sees the picture as one tile of 512 pixels, which takes a quarter of the time of its usual five.
  - {name: smolvlm2-500m, setting: flattened, arguments: {do_image_splitting: false}}
judges:
  perception: {method: blind}
  prediction: {method: outcome}
  procedure: {method: rules}
prediction_input: last_frame
whisper: base
audit: 1
