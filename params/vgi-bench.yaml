# VGI-Bench. The list of tasks is in its repository, and the tasks themselves are in its data set:
#   git clone https://github.com/hexuan21/VGI-Bench data/VGI-Bench
#   hf download hexuan21/VGI-Bench --repo-type dataset --include "bench_data/*" --local-dir data/VGI-Bench/data
#   hf download hexuan21/VGI-Bench --repo-type dataset --include "eval_res/*" --local-dir data/VGI-Bench
# The last line fetches the published clips. Then set GEMINI_API_KEY and `budget_usd`.
#
# As shipped, this judges those clips again and buys none.
suites:
  # subset: all (810 instances), half (seeded; the paper's own half is unpublished) or with-clips.
  procedure: {path: ../data/VGI-Bench, subset: with-clips}
models:
  - control/frozen
  - {name: seedance-2.0, folder: ../data/VGI-Bench/eval_res/video_model_res/seedance2_0}
  - {name: sora-2, folder: ../data/VGI-Bench/eval_res/video_model_res/sora2}
  - {name: nano-banana-pro, folder: ../data/VGI-Bench/eval_res/image_model_res/nano_banana_pro}
  # To generate (the services need FAL_KEY):
  # - kling-3.0
  # - wan-2.7
  # - minimax-h3
  # - wan-2.2-14b
judges:
  procedure:
    - {method: paper, model: gemini-3-flash-preview}
    # The ablations:
    # - {method: paper, sampling: even, fps: 8}
    # - {method: paper, batching: all_at_once}
budget_usd: 0
