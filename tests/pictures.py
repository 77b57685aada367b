"""`make pictures`: the README's three, from the demo's results. Needs Chromium."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from kit import cli
from tests.browser import jupyter

ROOT = Path(__file__).parent.parent
DEMO, PICTURES = ROOT / "outputs" / "demo", ROOT / "docs" / "pictures"

PICTURES.mkdir(exist_ok=True)
Image.open(DEMO / "conditions/perception/ramp-1a.png").save(PICTURES / "flattened.png", optimize=True)
shutil.copy(DEMO / "figures/gap.png", PICTURES)
with TemporaryDirectory() as name:
    cli.init(folder := Path(name))
    (folder / "outputs").symlink_to(DEMO.parent)
    with jupyter(folder) as app:
        app.open("explore")
        app.click("right end, illegal route")
        app.page.locator(".kit-violation").first.click()
        app.page.wait_for_timeout(3000)
        app.page.locator(".jp-OutputArea-output:has(video)").screenshot(path=PICTURES / "explorer.png")
