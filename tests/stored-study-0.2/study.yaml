whisper: base
suites:
  perception: questions.csv
  prediction: events.csv
judges:
  perception:
  - model:
      name: gemini-3-flash-preview
      poll_s: 0.01
  - my_judge:judge
  prediction:
  - model:
      name: gemini-3-flash-preview
      poll_s: 0.01
  - my_judge:judge
prediction_input: last_frame
budget_usd: 100
questions: all
models:
- name: gemini-omni
  poll_s: 0.01
- name: coded
  function: my_model:generate
  fps: 8
  width: 160
- name: gemini-3-flash-preview
  poll_s: 0.01
  setting: flattened
variants:
  paper: {}
  sixteen:
    grid:
    - 4
    - 4
    prompts:
      prediction_last_frame: Go on. $description
