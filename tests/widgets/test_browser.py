"""The workbench in real JupyterLab, on a 1440×900 screen."""

import json
import os
import re
import shutil

import pytest
from playwright.sync_api import expect

import kit
from kit.analysis.labels.files import load_labels
from kit.analysis.labels.tags import load_tags
from kit.runner import cli
from tests.browser import CHROMIUM, jupyter
from tests.lab import Lab, moving_square
from tests.widgets.clips import in_opencvs_codec

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("KIT_REQUIRE_SHARED"), reason="needs Chromium")
VIDEOS = "document.querySelectorAll('.kit-player video')"


@pytest.fixture
def studied(tmp_path):
    cli.init(tmp_path)
    lab = Lab(tmp_path, "demo")
    suites, models = {"procedure": {"path": "builtin", "count": 2}}, ["control/oracle", "control/shortcut"]
    return lab.write(suites=suites, models=models, judges={"procedure": "rules"}), lab.run()


def fits_on_screen(page, last_part):
    top, bottom = (page.locator(part).first.bounding_box() for part in (".kit-panel", f".kit-panel {last_part}"))
    return bottom["y"] + bottom["height"] - top["y"] < page.locator(".jp-Notebook").bounding_box()["height"]


def test_explore(studied):
    lab, results = studied
    second = results.query("model == 'control/shortcut'").iloc[1]
    whole = kit.Clip(lab.results_folder / second["clip"])
    in_opencvs_codec(lab.folder / "clips" / f"{second['item']}.mp4", whole.frames[:48], whole.fps)
    results = lab.write(models=[*lab.settings["models"], {"name": "short", "folder": "clips"}]).run()
    with jupyter(lab.folder) as app:
        page = app.page
        app.open("explore")
        app.sees("Case 1 of 6")
        app.click("failures")
        app.sees("Case 1 of 3")
        expect(page.get_by_role("button", name="1.00 control/oracle")).to_have_count(0, timeout=60_000)
        page.get_by_title(f"control/shortcut on {second['item']}").filter(visible=True).click()
        violation = json.loads(second.violations)[0]
        app.sees(f"{violation['reason']}. Rule: Every piece travels")

        assert fits_on_screen(page, ".kit-violation")
        page.locator(".kit-violation").first.click()
        app.sees("Frame 61 of 120")  # the first after the jump
        for key, frame in ((".", 62), (".", 63), (",", 62)):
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

        page.get_by_label("Note").fill("At")
        page.get_by_label("Tags").fill("teleport")
        page.get_by_label("Note").press("End")
        page.keyboard.type(" 2.5")
        app.sees("teleport: 1")  # the kernel has answered the tag while the note was being typed
        page.get_by_label("Rater").fill("simulated")
        app.click("Label wrong")
        app.sees("Your label: 0")
        app.click("Add to figure")
        app.sees(f"In the figure: control/shortcut on {second['item']}")
        page.get_by_role("button", name="Export figure").dblclick(delay=80)
        page.get_by_label("Note").press("End")
        page.keyboard.type(" s.")
        app.sees("for one column beside it")
        app.click("Previous")
        app.sees("Case 1 of 3")
        page.keyboard.press("n")
        app.sees("Case 2 of 3")
        expect(page.get_by_label("Tags")).to_have_value("teleport")

        page.keyboard.press("n")
        app.sees("Frame 1 of 120")  # the short clip, beside the oracle's
        page.get_by_label("Beside it").select_option(label="control/shortcut")
        page.locator(".kit-violation", has_text=violation["reason"]).click()
        app.sees("Frame 61 of 120")
        page.wait_for_function(f"{VIDEOS}[0].currentTime === 2 && {VIDEOS}[1].currentTime > 2.5")
        app.click("Play or pause")
        page.wait_for_function(f"{VIDEOS}[1].currentTime > 4.5")
        page.wait_for_function(f"!{VIDEOS}[0].paused && {VIDEOS}[1].currentTime < 2")  # both start again
    assert len(list(lab.results_folder.glob("figures/cases-*-column.pdf"))) == 1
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
        page.get_by_label("Rater").fill("Ana")
        page.get_by_role("button", name="Right", exact=True).dblclick(delay=80)
        app.sees("Clip 2 of 4")
        page.wait_for_timeout(1000)
        page.keyboard.press("5")
        app.sees("Clip 3 of 4")
        page.keyboard.press("b")
        app.sees("Your label: 0.5")
        assert fits_on_screen(page, ".kit-player")

        other = app.second_tab()
        other.sees("Type your name to start")
        other.page.get_by_label("Rater").fill("Ben")
        other.page.keyboard.press("Enter")
        other.sees("Ben has labelled 0")
        other.page.wait_for_timeout(400)
        other.page.keyboard.press("0")
        other.sees("Ben has labelled 1")
        other.page.close()
        app.sees("Your label: 0.5")
        page.keyboard.press("f")
        app.sees("Clip 3 of 4")
        page.wait_for_timeout(400)
        page.keyboard.press("7")
        app.sees("Ana has labelled 3")
        labels = load_labels(lab.results_folder).groupby("rater").label.agg(list).to_dict()
        assert labels == {"ana": [1, 0.5, 0.75], "ben": [0]}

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
        cutter.get_by_label("Video").select_option(label="a.mp4 (saved)")
        expect(cutter.locator(".widget-readout")).to_contain_text(re.compile(r"^0\.[6-9]"))
        cutter.locator(".widget-readout").click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.type("1.5-2.8\n")
        expect(cutter.locator("option:checked")).to_have_text("a.mp4 (changed, not saved)")
        page.wait_for_timeout(400)
        app.click("Save and next")
        expect(cutter.locator("select option")).to_have_text(["a.mp4 (saved)", "b.mp4"])
    [event] = kit.load_items(lab.folder / "my-videos" / "events.csv", "prediction")
    assert (event.id, event.gold.start, event.gold.end) == ("a", 1.5, 2.8)
