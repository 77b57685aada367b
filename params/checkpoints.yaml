# A learning curve over checkpoints, with no key and no GPU. docs/training.md walks through it.
suites:
  procedure: {path: builtin, count: 24, split: test, tasks: [maze, push, traps], levels: [1, 2]}
models:
  - control/oracle
  - control/frozen
  # These four are scripts that stand in for checkpoints. Yours would read:
  # - {name: tuned-2000, like: wan-2.2-5b, lora: [runs/2000.safetensors], series: tuned, step: 2000}
  - {name: control/step-0, like: control/learner, arguments: {skill: 0.1}, series: scripted, step: 0}
  - {name: control/step-1000, like: control/learner, arguments: {skill: 0.2}, series: scripted, step: 1000}
  - {name: control/step-2000, like: control/learner, arguments: {skill: 0.5}, series: scripted, step: 2000}
  - {name: control/step-4000, like: control/learner, arguments: {skill: 0.8}, series: scripted, step: 4000}
judges:
  procedure: {method: rules}
repeats: 2
