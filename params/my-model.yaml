# Two ways to score a model of your own, here on the built-in suites with no key.
suites:
  prediction: builtin
  procedure: builtin
models:
  - control/oracle
  - control/frozen
  # 1. A Python function. List its checkpoints under `weights`, so that a new one makes new clips.
  - {name: drift-example, function: "my_model:generate", weights: []}
  # 2. Clips made elsewhere. `kit conditions params/my-model.yaml` writes each item's image and prompt to
  #    outputs/my-model/conditions/<track>/<name>.png and .txt. Save each clip as clips/mine/<track>/<name>.mp4.
  # - {name: mine, folder: ../clips/mine}
judges:
  prediction: {method: outcome}
  procedure: {method: rules}
prediction_input: last_frame
