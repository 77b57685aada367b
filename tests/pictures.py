"""`make pictures`: the README's three, from the demo's results and from simulated scores. Needs Chromium."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import kit
from kit.runner import cli
from tests.analysis.conftest import write_study
from tests.browser import jupyter

ROOT = Path(__file__).parent.parent
DEMO, PICTURES = ROOT / "outputs" / "demo", ROOT / "docs" / "pictures"

PICTURES.mkdir(exist_ok=True)
Image.open(DEMO / "conditions/perception/ramp-1a.png").save(PICTURES / "flattened.png", optimize=True)
with TemporaryDirectory() as name:
    simulated = write_study(Path(name), [f"simulated {letter}" for letter in "ABCDE"], items=200)
    shutil.copy(kit.Report(simulated).save().parent / "figures/gap.png", PICTURES)
with TemporaryDirectory() as name:
    cli.init(folder := Path(name))
    (folder / "outputs").symlink_to(DEMO.parent)
    with jupyter(folder) as app:
        app.page.set_viewport_size({"width": 1300, "height": 1900})  # room for the whole explorer
        app.open("explore")
        app.click("right end, illegal route")
        app.page.locator(".kit-violation").first.click()
        app.page.wait_for_timeout(3000)
        app.page.locator(".jp-OutputArea-output:has(video)").screenshot(path=PICTURES / "explorer.png")
