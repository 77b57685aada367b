import json
import os

import pytest
from playwright.sync_api import expect

from kit import cli
from kit.analysis.labels import load_labels
from tests.browser import CHROMIUM, jupyter
from tests.lab import Lab


@pytest.mark.skipif(not CHROMIUM and not os.environ.get("KIT_REQUIRE_SHARED"), reason="needs Chromium on PATH")
def test_filter_play_seek_label_and_restart(tmp_path):
    cli.init(tmp_path)
    lab = Lab(tmp_path, "demo")
    suites, models = {"procedure": {"path": "builtin", "count": 2}}, ["control/oracle", "control/shortcut"]
    results = lab.write(suites=suites, models=models, judges={"procedure": "rules"}).run()
    second = results.query("model == 'control/shortcut'").iloc[1]
    with jupyter(tmp_path) as app:
        page, video = app.page, "document.querySelector('video')"
        app.open("explore")
        app.sees("Case 1 of 4")
        assert page.locator(".jp-OutputArea select").first.input_value() == "any track"
        app.click("right end, illegal route")
        app.sees("Case 1 of 2")
        expect(page.get_by_role("button", name="control/oracle")).to_have_count(0, timeout=60_000)
        page.get_by_title(second["item"], exact=True).filter(visible=True).click()
        app.sees(f"control/shortcut on {second['item']}")

        violation = json.loads(second.violations)[0]
        app.sees(violation["reason"])
        page.wait_for_function(f"{video}.readyState >= 2")
        page.evaluate(f"{video}.play()")
        page.wait_for_function(f"{video}.currentTime > 3 && {video}.videoWidth === 1280")
        page.locator(".kit-violation").first.click()
        page.wait_for_function(f"{video}.paused && Math.abs({video}.currentTime - {violation['start_s']}) < 0.01")

        app.click("Label wrong")
        app.sees("Your label: 0")
        app.restart_and_run()
        app.sees("Case 1 of 4")
        page.get_by_role("button", name="control/shortcut").last.click()
        app.sees("Your label: 0")
    [label] = load_labels(lab.results_folder / "labels.csv").to_dict("records")
    assert (label["clip_hash"], label["sample"]) == (second.clip_hash, "browsed")
