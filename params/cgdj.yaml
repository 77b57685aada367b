# The CGDJ study. Run `kit plan params/cgdj.yaml` first: Veo alone costs $4,800 for 1,500 clips.
#
# 1. Perception: accept Video-MME's terms (academic use, no redistribution), then
#      hf download lmms-lab/Video-MME --repo-type dataset --local-dir data/Video-MME
#    and unzip its videos into data/Video-MME/data/.
# 2. Prediction: download the authors' set,
#      hf download BRZ911/Thinking-in-Video-Data --repo-type dataset --local-dir data/cgdj
#    and point `path` at its prediction_data.jsonl. Its field names are unknown to this kit: the first run
#    lists them and shows the `columns:` to write. Or build your own set in the annotate notebook.
# 3. Set GEMINI_API_KEY, GOOGLE_CLOUD_PROJECT (Veo) and `budget_usd`.
#    To try it with no key, keep only controls and folders, and judge by `blind` and `motion`, with
#    `prediction_input: last_frame`.
suites:
  perception: ../data/Video-MME
  prediction: {path: ../data/cgdj/prediction_data.jsonl, columns: {}}
models:
  - control/oracle    # these two give the gap its scale
  - control/frozen
  - wan-2.2-14b
  - hunyuan-1.5
  - veo-3.1
  # - gemini-omni     # not in the paper: Veo's successor
  # - {name: sora-2, folder: ../clips/sora-2}    # the service is gone; saved clips can still be judged
  - {name: qwen3-vl-2b, setting: native}
  - {name: qwen3-vl-2b, setting: flattened}
  - {name: qwen3-vl-4b, setting: native}
  - {name: qwen3-vl-4b, setting: flattened}
  - {name: qwen3-vl-8b, setting: native}
  - {name: qwen3-vl-8b, setting: flattened}
  - {name: gemini-3-flash-preview, setting: native}
  - {name: gemini-3-flash-preview, setting: flattened}
  # Not in the paper: the successor of its retired GPT-5. It needs OPENAI_API_KEY.
  # - {name: gpt-6.1-sol, setting: native}
  # - {name: gpt-6.1-sol, setting: flattened}
judges:
  # Not the paper's judge: the successor of its retired Gemini-3-Pro.
  perception: {method: paper, model: gemini-3.1-pro-preview}
  prediction: {method: paper, model: gemini-3.1-pro-preview}
audit: 10
budget_usd: 0
