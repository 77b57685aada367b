"""Two invented tasks in VGI-Bench's published layout."""

import json
from itertools import product

from PIL import Image

from kit.common.files import write

TAXONOMY = """
structured_puzzles:
  maze_square: [planning]
physical_manipulation:
  untie_knot: [topology, physics]
"""
MAZE = {"rubric": ["Overall task: Reach the exit", " No jumps ", "", "No walls", "One piece"]}
KNOT = [
    {"id": "default", "rubric": ["Untie it", "No cuts"]},
    {"id": "untie_knot_002", "rubric": ["Only for two"]},
]


def vgi_folder(root, instances=2):
    write(root / "data/task_names.yaml", TAXONOMY)
    maze, knot = root / "data/bench_data/maze_square", root / "data/bench_data/v_untie_knot"
    for task, folder, spec, rubric in [
        ("maze_square", maze, maze / "judge_spec", MAZE),
        ("untie_knot", knot, knot, KNOT),
    ]:
        write(folder / f"prompt/video_gen_prompt/{task}.txt", f"\ufeffSolve {task}.")
        write(spec / f"_judge_rubric_{task}.json", json.dumps(rubric))
        write(spec / "_completeness_judge.txt", "2 is done, 1 is part of the way, 0 is nothing.")
        for level, number in product((1, 2), range(1, instances + 1)):
            (levels := folder / f"input_image/lv{level}").mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (320, 180), (level * 90, number * 8, 0)).save(levels / f"{task}_lv{level}_{number:03}.png")
    write(maze / "prompt/image_gen_prompt/maze_square.txt", "Draw the solved maze.")
    Image.new("RGB", (320, 180), "white").save(maze / "input_image/lv1/maze_square_lv1_001_gt.png")
    write(knot / "_gt_desc_untie_knot.json", json.dumps({"description": "A straight rope."}))
    return root
