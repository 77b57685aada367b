# Ids, prices (USD) and end dates as last known on the `checked` date. None has been checked against a live
# service: confirm the price before you set a budget. A study may override any field (docs/models.md).

# Controls
control/oracle: {backend: control, id: control/oracle, note: "shows and says the right answer, plays the true future, solves legally"}
control/frozen: {backend: control, id: control/frozen, note: holds the input in silence}
control/wrong: {backend: control, id: control/wrong, note: is confidently wrong}
control/talker: {backend: control, id: control/talker, note: "says the right answer and shows a wrong one, or plays the future backwards"}
control/shortcut: {backend: control, id: control/shortcut, note: jumps to the right end state}

# Local generators
wan-2.2-14b:
  {backend: diffusion, source: open, checked: 2027-01-01, id: Wan-AI/Wan2.2-I2V-A14B-Diffusers, pipeline: WanImageToVideoPipeline,
   fps: 16, gpu_gb: 48, arguments: {num_inference_steps: 40, guidance_scale: 3.5}}
wan-2.2-5b:
  {backend: diffusion, source: open, checked: 2027-01-01, id: Wan-AI/Wan2.2-TI2V-5B-Diffusers, pipeline: WanImageToVideoPipeline,
   height: 704, gpu_gb: 24, arguments: {num_inference_steps: 50, guidance_scale: 5.0}, note: 'Sides are multiples
     of 32, so 1280×704.'}
hunyuan-1.5:
  {backend: diffusion, source: open, checked: 2027-01-01, id: hunyuanvideo-community/HunyuanVideo-1.5-Diffusers-720p_i2v,
   pipeline: HunyuanVideo15ImageToVideoPipeline, gpu_gb: 48, arguments: {num_inference_steps: 50}, note: the 720p
     checkpoint}
ltx-2:
  {backend: diffusion, source: open, checked: 2027-01-01, id: Lightricks/LTX-2, pipeline: LTX2ImageToVideoPipeline,
   height: 704, audio: true, gpu_gb: 48, arguments: {num_inference_steps: 30, guidance_scale: 3.0, image_crf: 0},
   note: 'One stage at 1280×704. The input is not recompressed (image_crf 0), which would blur the question.'}
qwen-image-edit:
  {backend: diffusion, source: open, checked: 2027-01-01, id: Qwen/Qwen-Image-Edit, pipeline: QwenImageEditPipeline,
   output: image, width: 1376, height: 768, gpu_gb: 48, arguments: {num_inference_steps: 50, true_cfg_scale: 4.0,
     negative_prompt: ' '}, note: 'The pipeline reads a 16:9 input at 1376×768, so the output matches it. Guidance
     needs a negative prompt.'}

# Video services
gemini-omni:
  {backend: omni, id: gemini-omni-1.2-flash, source: closed, checked: 2027-01-01, seconds: 8, audio: true,
   usd_per_second: 0.07, note: "successor of Veo 3.1; in neither paper"}
veo-3.1:
  {backend: veo, id: veo-3.1-generate-001, source: closed, checked: 2027-01-01, seconds: 8, audio: true,
   usd_per_second: 0.40, concurrency: 4, arguments: {person_generation: allow_adult}, successor: gemini-omni,
   note: "Vertex AI only; its end was announced for 2026-11-17 or later and is unconfirmed"}
sora-2:
  {backend: folder, id: sora-2, source: closed, checked: 2027-01-01, seconds: 12, audio: true, usd_per_second: 0.10,
   retired: 2026-09-24, note: "the service is gone; judge saved clips with `folder`"}
seedance-2.0:
  {backend: fal, id: bytedance/seedance-2.0/image-to-video, source: closed, checked: 2027-01-01, usd_per_second: 0.30,
   arguments: {duration: $seconds_text, resolution: 720p, aspect_ratio: "16:9", generate_audio: $audio},
   note: "silent unless `audio: true`, as its soundtrack trips its own filter"}
kling-3.0:
  {backend: fal, id: fal-ai/kling-video/v3/pro/image-to-video, source: closed, checked: 2027-01-01, usd_per_second: 0.112,
   image_key: start_image_url, arguments: {duration: $seconds_text, generate_audio: $audio}, note: the price is for silent clips}
wan-2.7:
  {backend: fal, id: fal-ai/wan/v2.7/image-to-video, source: closed, checked: 2027-01-01, usd_per_second: 0.10,
   arguments: {duration: $seconds, resolution: 720p, seed: $seed, enable_prompt_expansion: false}}
minimax-h3:
  {backend: fal, id: minimax/h3/image-to-video, source: open, checked: 2027-01-01, width: 1366, height: 768, audio: true,
   usd_per_second: 0.08, arguments: {duration: $seconds, resolution: 768P}}

# Image services
nano-banana-pro:
  {backend: gemini_image, id: gemini-3-pro-image, output: image, source: closed, checked: 2027-01-01, usd_per_image: 0.15,
   arguments: &one_k {image_config: {aspect_ratio: "16:9", image_size: 1K}}, note: the price is an estimate}
nano-banana-2.1:
  {backend: gemini_image, id: gemini-nano-banana-2.1, output: image, source: closed, checked: 2027-01-01,
   usd_per_image: 0.034, arguments: *one_k}

# Readers: baselines, judges and describers
gemini-3.1-pro-preview:
  &gemini {backend: gemini, id: gemini-3.1-pro-preview, output: text, source: closed, checked: 2027-01-01, concurrency: 16,
   usd_per_m_input: 2, usd_per_m_output: 12, max_frames: 256, poll_s: 2, arguments: {media_resolution: MEDIA_RESOLUTION_HIGH},
   note: substitute for the retired Gemini-3-Pro}
gemini-3-flash-preview:
  {<<: *gemini, id: gemini-3-flash-preview, usd_per_m_input: 0.5, usd_per_m_output: 3, max_frames: 768, note: ""}
gemini-3.8-flash:
  {<<: *gemini, id: gemini-3.8-flash, usd_per_m_input: 1.5, usd_per_m_output: 7.5, max_frames: 768, note: ""}
gemini-3-pro-preview: {<<: *gemini, id: gemini-3-pro-preview, retired: 2026-03-09, successor: gemini-3.1-pro-preview, note: ""}
gpt-6.1-sol:
  &gpt {backend: openai_chat, id: gpt-6.1-sol, output: text, source: closed, checked: 2027-01-01, concurrency: 16, poll_s: 2,
   note: "successor of the retired GPT-5; its price is not known here, so the study must give it"}
gpt-5: {<<: *gpt, id: gpt-5, retired: 2026-12-11, successor: gpt-6.1-sol, note: ""}
gpt-5-mini: {<<: *gpt, id: gpt-5-mini, retired: 2026-12-11, successor: gpt-6.1-terra, note: ""}
gpt-6.1-terra: {<<: *gpt, id: gpt-6.1-terra, note: "successor of the retired GPT-5 mini; the study must give its price"}
qwen3-vl-2b:
  &qwen {backend: local_reader, id: Qwen/Qwen3-VL-2B-Instruct, output: text, source: open, checked: 2027-01-01,
   max_frames: 128, max_tokens: 2000}
qwen3-vl-4b: {<<: *qwen, id: Qwen/Qwen3-VL-4B-Instruct}
qwen3-vl-8b: {<<: *qwen, id: Qwen/Qwen3-VL-8B-Instruct}
smolvlm2-500m:
  {backend: local_reader, id: HuggingFaceTB/SmolVLM2-500M-Video-Instruct, output: text, source: open, checked: 2027-01-01,
   max_frames: 16, max_tokens: 32, writes_json: false, arguments: {size: {longest_edge: 1024}}}  # runs on a CPU
