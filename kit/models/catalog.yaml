# Ids, prices (USD) and end dates as last known on the `checked` date. Prices were compared with LiteLLM's table, and
# none with a live service: confirm the price before you set a budget. A study may override any field (docs/models.md).

# Controls
control/oracle: {backend: control, id: control/oracle, note: "shows and says the right answer, plays the true future, solves legally"}
control/frozen: {backend: control, id: control/frozen, note: holds the input in silence}
control/wrong: {backend: control, id: control/wrong, note: is confidently wrong}
control/talker: {backend: control, id: control/talker, note: "says the right answer and shows a wrong one, or plays the future backwards"}
control/shortcut: {backend: control, id: control/shortcut, note: jumps to the right end state}
control/learner:
  {backend: control, id: control/learner, arguments: {skill: 0.5}, note: "stands in for a checkpoint: solves each puzzle
     with a chance that rises with `skill`, and else stops short or jumps"}

# Local generators
wan-2.2-14b:
  {display_name: Wan 2.2 14B, backend: diffusion, source: open, checked: 2027-01-01, id: Wan-AI/Wan2.2-I2V-A14B-Diffusers, pipeline: WanImageToVideoPipeline,
   fps: 16, gpu_gb: 48, scheduler: {flow_shift: 5.0},
   # The makers' negative prompt. It discourages still clips, among other things.
   arguments: {num_inference_steps: 40, guidance_scale: 3.5,
     negative_prompt: &wan_negative "色调艳丽，过曝，静态，细节模糊不清，字幕，风格，作品，画作，画面，静止，整体发灰，最差质量，低质量，JPEG压缩残留，丑陋的，残缺的，多余的手指，画得不好的手部，画得不好的脸部，畸形的，毁容的，形态畸形的肢体，手指融合，静止不动的画面，杂乱的背景，三条腿，背景人很多，倒着走"},
   # A perception clip must write its answer out, so there the term for subtitles is left out.
   track_arguments: &wan_perception {perception: {
     negative_prompt: "色调艳丽，过曝，静态，细节模糊不清，风格，作品，画作，画面，静止，整体发灰，最差质量，低质量，JPEG压缩残留，丑陋的，残缺的，多余的手指，画得不好的手部，画得不好的脸部，畸形的，毁容的，形态畸形的肢体，手指融合，静止不动的画面，杂乱的背景，三条腿，背景人很多，倒着走"}}}
wan-2.2-5b:
  {display_name: Wan 2.2 5B, backend: diffusion, source: open, checked: 2027-01-01, id: Wan-AI/Wan2.2-TI2V-5B-Diffusers, pipeline: WanImageToVideoPipeline,
   height: 704, gpu_gb: 24, arguments: {num_inference_steps: 50, guidance_scale: 5.0, negative_prompt: *wan_negative},
   track_arguments: *wan_perception, note: 'Sides are multiples of 32, so 1280×704. Its own flow shift is 5.0.'}
hunyuan-1.5:
  {display_name: HunyuanVideo 1.5, backend: diffusion, source: open, checked: 2027-01-01, id: hunyuanvideo-community/HunyuanVideo-1.5-Diffusers-720p_i2v,
   pipeline: HunyuanVideo15ImageToVideoPipeline, gpu_gb: 48, arguments: {num_inference_steps: 50}, note: the 720p
     checkpoint}
ltx-2:
  {display_name: LTX-2, backend: diffusion, source: open, checked: 2027-01-01, id: Lightricks/LTX-2, pipeline: LTX2ImageToVideoPipeline,
   height: 704, audio: true, gpu_gb: 48,
   # diffusers' own defaults are for version 2.3.
   arguments: {num_inference_steps: 40, guidance_scale: 3.0, image_crf: 0, use_cross_timestep: false,
     spatio_temporal_guidance_blocks: [29], negative_prompt: $ltx_default},
   note: 'One stage at 1280×704. The input is not recompressed (image_crf 0), which would blur the question.'}
qwen-image-edit:
  {display_name: Qwen-Image-Edit, backend: diffusion, source: open, checked: 2027-01-01, id: Qwen/Qwen-Image-Edit, pipeline: QwenImageEditPipeline,
   output: image, width: 1376, height: 768, gpu_gb: 48, arguments: {num_inference_steps: 50, true_cfg_scale: 4.0,
     negative_prompt: ' '}, note: 'The pipeline reads a 16:9 input at 1376×768, so the output matches it. Guidance
     needs a negative prompt.'}

# Video services
gemini-omni:
  {display_name: Gemini Omni, backend: omni, id: gemini-omni-1.2-flash, source: closed, checked: 2027-01-01, seconds: 8, audio: true,
   usd_per_second: 0.07, allowed_seconds: &three_to_15 [3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
   note: "successor of Veo 3.1; in neither paper"}
veo-3.1:
  {display_name: Veo 3.1, backend: veo, id: veo-3.1-generate-001, source: closed, checked: 2027-01-01, seconds: 8, audio: true,
   usd_per_second: 0.40, concurrency: 4, arguments: {person_generation: allow_adult}, successor: gemini-omni,
   allowed_seconds: [4, 6, 8], rewrites_prompt: true,
   note: "Vertex AI only; always rewrites the prompt, and does not return it; its end was announced for 2026-11-17 or later and is unconfirmed"}
sora-2:
  {display_name: Sora 2, backend: folder, id: sora-2, source: closed, checked: 2027-01-01, seconds: 12, audio: true, usd_per_second: 0.10,
   retired: 2026-09-24, note: "the service is gone; judge saved clips with `folder`"}
seedance-2.0:
  {display_name: Seedance 2.0, backend: fal, id: bytedance/seedance-2.0/image-to-video, source: closed, checked: 2027-01-01, usd_per_second: 0.3034,
   allowed_seconds: [4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
   arguments: {duration: $seconds_text, resolution: 720p, aspect_ratio: "16:9", generate_audio: $audio},
   note: "refuses inputs with realistic faces; silent unless `audio: true`, as its soundtrack trips its own filter"}
kling-3.0:
  {display_name: Kling 3.0, backend: fal, id: fal-ai/kling-video/v3/pro/image-to-video, source: closed, checked: 2027-01-01, usd_per_second: 0.112,
   allowed_seconds: *three_to_15, max_prompt_bytes: 2500,
   image_key: start_image_url, arguments: {duration: $seconds_text, generate_audio: $audio}, note: the price is for silent clips}
wan-2.7:
  {display_name: Wan 2.7, backend: fal, id: fal-ai/wan/v2.7/image-to-video, source: closed, checked: 2027-01-01, usd_per_second: 0.10,
   allowed_seconds: [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], max_prompt_bytes: 5000,
   arguments: {duration: $seconds, resolution: 720p, seed: $seed, enable_prompt_expansion: false}}
minimax-h3:
  {display_name: MiniMax H3, backend: fal, id: minimax/h3/image-to-video, source: open, checked: 2027-01-01, width: 1366, height: 768, audio: true,
   usd_per_second: 0.06, allowed_seconds: [5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], max_prompt_bytes: 50000,
   arguments: {duration: $seconds, resolution: 768P, prompt_expansion_mode: disabled}}

# Image services
nano-banana-pro:
  {display_name: Nano Banana Pro, backend: gemini_image, id: gemini-3-pro-image, output: image, source: closed, checked: 2027-01-01, usd_per_image: 0.15,
   arguments: &one_k {image_config: {aspect_ratio: "16:9", image_size: 1K}}, note: the price is an estimate}
nano-banana-2.1:
  {display_name: Nano Banana 2.1, backend: gemini_image, id: gemini-nano-banana-2.1, output: image, source: closed, checked: 2027-01-01,
   usd_per_image: 0.036, arguments: *one_k}

# VLMs: baselines, judges and describers
gemini-3.1-pro-preview:
  &gemini {display_name: Gemini 3.1 Pro, backend: gemini, id: gemini-3.1-pro-preview, output: text, source: closed, checked: 2027-01-01, concurrency: 16,
   usd_per_m_input: 2, usd_per_m_output: 12, max_frames: 256, thinking_tokens: 8192, poll_s: 2,
   arguments: {media_resolution: MEDIA_RESOLUTION_HIGH},
   note: substitute for the retired Gemini-3-Pro}
gemini-3-flash-preview:
  {<<: *gemini, display_name: Gemini 3 Flash, id: gemini-3-flash-preview, usd_per_m_input: 0.5, usd_per_m_output: 3, max_frames: 768, note: ""}
gemini-3.8-flash:
  {<<: *gemini, display_name: Gemini 3.8 Flash, id: gemini-3.8-flash, usd_per_m_input: 1.5, usd_per_m_output: 7.5, max_frames: 768, note: ""}
gemini-3-pro-preview: {<<: *gemini, display_name: Gemini 3 Pro, id: gemini-3-pro-preview, retired: 2026-03-09, successor: gemini-3.1-pro-preview, note: ""}
gpt-6.1-sol:
  &gpt {display_name: GPT-6.1 Sol, backend: openai_chat, id: gpt-6.1-sol, output: text, source: closed, checked: 2027-01-01, concurrency: 16, poll_s: 2,
   usd_per_m_input: 2, usd_per_m_output: 10, thinking_tokens: 8192, note: successor of the retired GPT-5}
gpt-5: {<<: *gpt, display_name: GPT-5, id: gpt-5, retired: 2026-12-11, successor: gpt-6.1-sol, note: ""}
gpt-5-mini: {<<: *gpt, display_name: GPT-5 mini, id: gpt-5-mini, retired: 2026-12-11, successor: gpt-6.1-terra, note: ""}
gpt-6.1-terra: {<<: *gpt, display_name: GPT-6.1 Terra, id: gpt-6.1-terra, usd_per_m_input: 1, usd_per_m_output: 5, note: successor of the retired GPT-5 mini}
qwen3-vl-2b:
  &qwen {display_name: Qwen3-VL 2B, backend: local_reader, id: Qwen/Qwen3-VL-2B-Instruct, output: text, source: open, checked: 2027-01-01,
   max_frames: 128, max_tokens: 2000}
qwen3-vl-4b: {<<: *qwen, display_name: Qwen3-VL 4B, id: Qwen/Qwen3-VL-4B-Instruct}
qwen3-vl-8b: {<<: *qwen, display_name: Qwen3-VL 8B, id: Qwen/Qwen3-VL-8B-Instruct}
smolvlm2-500m:
  {display_name: SmolVLM2 500M, backend: local_reader, id: HuggingFaceTB/SmolVLM2-500M-Video-Instruct, output: text, source: open, checked: 2027-01-01,
   max_frames: 16, max_tokens: 32, writes_json: false, arguments: {size: {longest_edge: 1024}}}  # runs on a CPU
