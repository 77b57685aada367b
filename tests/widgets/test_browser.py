"""The workbench in real JupyterLab, on a 1440×1000 screen."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect

import kit
from kit.analysis.labels.files import load_labels
from kit.analysis.labels.tags import load_tags
from kit.runner import cli
from tests.browser import CHROMIUM, jupyter
from tests.lab import Lab, moving_square

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("KIT_REQUIRE_SHARED"), reason="needs Chromium")
VIDEOS = "document.querySelectorAll('.kit-player video')"


@pytest.fixture
def studied(tmp_path):
    cli.init(tmp_path)
    lab = Lab(tmp_path, "demo")
    suites, models = {"procedure": {"path": "builtin", "count": 2}}, ["control/oracle", "control/shortcut"]
    return lab.write(suites=suites, models=models, judges={"procedure": "rules"}), lab.run()


def test_explore(studied):
    lab, results = studied
    second = results.query("model == 'control/shortcut'").iloc[1]
    with jupyter(lab.folder) as app:
        page = app.page
        app.open("explore")
        app.sees("Case 1 of 4")
        app.click("failures")
        app.sees("Case 1 of 2")
        expect(page.get_by_role("button", name="1.00 control/oracle")).to_have_count(0, timeout=60_000)
        page.get_by_title(f"control/shortcut on {second['item']}").filter(visible=True).click()
        violation = json.loads(second.violations)[0]
        app.sees(f"{violation['reason']}. Rule: Every piece travels")

        page.locator(".kit-violation").first.click()
        app.sees("Frame 60 of 120")
        for key, frame in ((".", 61), (".", 62), (",", 61)):
            page.keyboard.press(key)
            app.sees(f"Frame {frame} of 120")
        assert page.locator(".kit-player polyline").count() == 2
        page.get_by_title("Frame 120", exact=True).click()
        app.sees("Frame 120 of 120")

        page.get_by_label("Beside it").select_option(label="control/oracle")
        app.sees("control/oracle: score 1.00")
        page.wait_for_function(f"{VIDEOS}[1].readyState >= 2")
        app.click("Play or pause")
        page.wait_for_function(
            f"{VIDEOS}[1].currentTime > 1 && {VIDEOS}[1].currentTime < 4 "
            f"&& Math.abs({VIDEOS}[0].currentTime - {VIDEOS}[1].currentTime) < 0.2"
        )

        page.get_by_label("Tags").fill("teleport")
        app.click("Label wrong")
        app.sees("Your label: 0")
        page.get_by_label("Note").fill("At 2.5 s.")
        page.keyboard.press("Enter")
        app.click("Previous")
        app.sees("Case 1 of 2")
        page.keyboard.press("n")
        app.sees("Case 2 of 2")
        expect(page.get_by_label("Tags")).to_have_value("teleport")
    [label] = load_labels(lab.results_folder).to_dict("records")
    assert (label["clip_hash"], label["sample"]) == (second.clip_hash, "browsed")
    assert load_tags(lab.results_folder, results)[["item", "tag", "note"]].to_numpy().tolist() == [
        [second["item"], "teleport", "At 2.5 s."]
    ]


def test_label_and_cut(studied):
    lab, _ = studied
    shutil.copy(moving_square(lab.folder / "my-videos" / "a.mp4", seconds=8), lab.folder / "my-videos" / "b.mp4")
    with jupyter(lab.folder) as app:
        page = app.page
        app.open("annotate")
        app.sees("Clip 1 of 4")
        page.wait_for_timeout(500)
        page.get_by_role("button", name="Right", exact=True).dblclick(delay=80)
        app.sees("Clip 2 of 4")
        page.wait_for_timeout(1000)
        page.keyboard.press("5")
        app.sees("Clip 3 of 4")
        page.keyboard.press("b")
        app.sees("Your label: 0.5")
        assert load_labels(lab.results_folder).label.tolist() == [1, 0.5]
        top, bottom = (
            page.locator(f".kit-panel {part}").first.bounding_box()
            for part in (".widget-combobox, .kit-panel .widget-text", ".kit-player")
        )
        assert bottom["y"] + bottom["height"] - top["y"] < page.locator(".jp-Notebook").bounding_box()["height"]

        cutter, video = page.locator(".kit-panel").nth(1), f"{VIDEOS}[2]"
        page.wait_for_function(f"{video}.readyState >= 2")
        cutter.locator(".noUi-handle").first.hover()
        page.mouse.down()
        track = cutter.locator(".noUi-base").bounding_box()
        page.mouse.move(track["x"] + 0.1 * track["width"], track["y"], steps=4)
        page.wait_for_function(f"Math.abs({video}.currentTime - 0.8) < 0.2")  # before the handle is let go
        page.mouse.up()
        cutter.get_by_role("button", name="Play or pause").click()
        page.wait_for_function(f"{video}.currentTime > 1.5")
        cutter.get_by_role("button", name="Save and next").dblclick(delay=80)
        app.sees("holds 1 events")
        page.wait_for_timeout(1000)
    [event] = kit.load_items(lab.folder / "my-videos" / "events.csv", "prediction")
    assert (event.id, event.gold.start) == ("a", pytest.approx(0.8, abs=0.2))
