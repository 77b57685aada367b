# Physics-IQ (CC-BY-4.0). Download it as github.com/google-deepmind/physics-IQ-benchmark describes, into
# data/physics-IQ, and copy that repository's descriptions/ folder beside split-videos/.
# With the second takes on disk, the report adds the official score.
#
# For Physics-IQ Verified, copy descriptions/ into this folder in the same way, and name it as the suite:
#   hf download Anates-Labs-Research/Physics-IQ-Verified --repo-type dataset --local-dir data/physics-IQ-verified
# A model's run folders, <model>-bpp-run_01 to _04, are read as repeats: set `repeats: 4`.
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
