# Physics-IQ (CC-BY-4.0). Download it as github.com/google-deepmind/physics-IQ-benchmark describes, into
# data/physics-IQ, and put that repository's descriptions.csv beside split-videos/.
# With the second takes on disk, the report adds the official score.
suites:
  prediction: ../data/physics-IQ
models:
  - control/oracle
  - control/frozen
  - wan-2.2-5b
  # - {name: mine, folder: ../clips/mine}    # named 0001_*.mp4, as for the official scorer
judges:
  prediction: {method: motion}
prediction_input: last_frame
