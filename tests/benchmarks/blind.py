"""`blind` on real clips that mark an option, and its time beside the last release's, which read with SmolVLM2."""

import json
import subprocess
import sys

import pandas as pd

from .common import DATA, ROOT, Figure, Row, released

FOLDER = DATA / "real-choices"
# The first clip loads the reader, and is judged again once the clock runs.
READ = """
import json, sys, time, kit
items = kit.load_items(sys.argv[1] + "/questions.csv", "perception")
def read(item):
    return kit.judge(f"{sys.argv[1]}/clips/sora-2/{item.id}.mp4", item, "blind", transcript="").columns["shown"]
read(items[0])
began = time.perf_counter()
shown = {item.id: read(item) for item in items}
print(json.dumps([shown, (time.perf_counter() - began) / len(items)]))
"""


def rows():
    (shown, seconds), (_, before_s) = (
        json.loads(subprocess.check_output([sys.executable, "-c", READ, FOLDER], cwd=root).splitlines()[-1])
        for root in (ROOT, released())
    )
    marked = pd.read_csv(FOLDER / "verdicts.csv").set_index("item").marked.dropna()
    right = sum(shown[item] == letter for item, letter in marked.items())
    other = sum(shown[item] not in (letter, "unread", None) for item, letter in marked.items())
    yield Figure("`blind`: real marks read", f"{right} of {len(marked)}", "7", right >= 7)
    yield Figure("`blind`: real marks read as another letter", str(other), "none", not other)
    yield Row("`blind`, a clip's picture", seconds, "0.2.0", before_s, 4, f"the mean of {len(shown)} real clips")
