budget_usd: 100
describer: &id001
  name: gemini-3-flash-preview
  poll_s: 0.01
judges:
  perception:
    model: *id001
  prediction:
  - model: *id001
  - motion
  procedure:
    model: *id001
models:
- name: gemini-omni
  poll_s: 0.01
- name: gemini-3-flash-preview
  poll_s: 0.01
  setting: native
prediction_input: last_frame
questions: all
suites:
  perception: questions.csv
  prediction: events.csv
  procedure: vgi
whisper: base
