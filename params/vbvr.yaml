# Puzzles whose answer is a picture, in the layout of VBVR-Bench, VBVR-Pro or VMEvalKit. Needs no key and no GPU.
# Put the samples in data/vbvr and your model's clips in clips/, or change the two paths.
suites:
  procedure: ../data/vbvr
models:
  - control/frozen
  # A clip has its sample's path, such as clips/G-1_sort/00000.mp4. `kit conditions` writes the pictures and prompts.
  - {name: my-model, folder: ../clips}
judges:
  procedure: {method: ending}
