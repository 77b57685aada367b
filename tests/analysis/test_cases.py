"""What the report and the figures show of single clips, from a study that is really run."""

import re
from pathlib import Path

import cv2
import matplotlib.figure
import numpy as np
import papermill
import pytest
import yaml
from PIL import Image, ImageColor

import kit
from kit.analysis.evidence import Evidence
from kit.analysis.figures.cases import save_cases
from kit.analysis.figures.endings import MISSING, STRAY, ending_picture
from kit.analysis.figures.style import paper_style
from kit.media.writing import plays_in_browsers

AUDIT = Path(__file__).parents[2] / "notebooks" / "audit.ipynb"


def grid(*filled):
    """Three cells in a row."""
    pixels = np.full((160, 480, 3), 255, np.uint8)
    for cell in range(3):
        cv2.rectangle(pixels, (160 * cell + 20, 20), (160 * cell + 140, 140), (0, 0, 0), 3)
    for cell in filled:
        pixels[30:130, 160 * cell + 30 : 160 * cell + 130] = (0, 160, 0)
    return pixels


def write_study(folder, **settings):
    for name, picture in {"input.png": grid(), "gold.png": grid(0), "stills/cell.png": grid(2)}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(picture).save(folder / name)
    (folder / "clips").mkdir()
    writer = cv2.VideoWriter(str(folder / "clips" / "cell.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 8, (480, 160))
    for frame in [grid()] * 8 + [grid(2)] * 8:
        writer.write(frame)
    writer.release()
    (folder / "tasks.csv").write_text("id,image,prompt,image_prompt,gold_image\ncell,input.png,Fill.,Fill.,gold.png\n")
    models = [{"name": "video", "folder": "clips"}, {"name": "still", "folder": "stills", "output": "image"}]
    study = {"suites": {"procedure": "tasks.csv"}, "models": models, "judges": {"procedure": {"method": "ending"}}}
    (folder / "study.yaml").write_text(yaml.safe_dump(study | settings))
    return folder / "study.yaml"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("endings")
    return kit.run(write_study(folder), folder / "outputs")


def columns_in(picture, colour):
    return np.flatnonzero((np.asarray(picture) == ImageColor.getrgb(colour)).all(axis=2).any(axis=0)) / picture.width


@pytest.mark.parametrize("model", ["video", "still"])
def test_an_ending_is_drawn_with_the_missing_part_on_the_gold_and_the_stray_part_on_the_clip(results, model):
    (row,) = results[results.model == model].to_dict("records")
    picture = ending_picture(Evidence(Path(results.attrs["folder"]), row))
    ninths = [set((9 * columns_in(picture, colour)).astype(int)) for colour in (MISSING, STRAY)]
    assert ninths == [{3}, {8}]
    assert ending_picture(Evidence(Path(results.attrs["folder"]), row | {"verdict": ""})) is None


def test_a_verdict_of_ending_shows_its_picture(results):
    folder = Path(results.attrs["folder"]).parents[1]
    (item,) = kit.load_items(folder / "tasks.csv", "procedure")
    shown = kit.judge(folder / "clips" / "cell.mp4", item, method="ending")._repr_html_()
    assert "<img" in shown and "not judged" in shown


def test_the_report_shows_the_ending_and_links_a_clip_that_browsers_play(results):
    page = kit.Report(results.attrs["folder"]).save()
    text = page.read_text(encoding="utf-8")
    (link,) = re.findall(r'<video [^>]* src="([^"]+)"', text)
    assert plays_in_browsers(page.parent / link) and text.count('class="wide"') == 2


def test_the_column_form_keeps_its_type_and_the_clips_shape(results):
    with paper_style():
        ax = kit.plot_cases(results, matplotlib.figure.Figure, column=True)
        ax.figure.draw_without_rendering()
    assert ax.figure.get_figwidth() == 3.4 and min(text.get_size() for text in ax.texts) >= 7
    assert max(text.get_window_extent().x1 for text in ax.texts) <= ax.figure.bbox.x1
    boxes = [image.get_window_extent() for image in ax.images]
    assert [abs(box.width / box.height) for box in boxes] == pytest.approx([3] * 6, abs=0.02)
    path, _ = save_cases(Path(results.attrs["folder"]), results)
    assert path.with_stem(f"{path.stem}-column").is_file()


def test_a_case_shows_the_broken_rule_the_end_and_whether_the_goal_was_reached(tmp_path):
    study = {"suites": {"procedure": {"path": "builtin", "count": 1}}, "models": ["control/shortcut"]}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study | {"judges": {"procedure": {"method": "rules"}}}))
    rows = kit.run(tmp_path / "study.yaml", tmp_path / "outputs")
    texts = kit.plot_cases(rows, matplotlib.figure.Figure, column=True).texts
    evidence = Evidence(Path(rows.attrs["folder"]), rows.iloc[0])
    (marked,) = (float(text.get_text()[:-2]) for text in texts if text.get_color() == "#d00000")
    assert evidence.violations[0]["start_s"] - 0.01 <= marked <= evidence.violations[0]["end_s"] + 0.01
    assert float(texts[-1].get_text()[:-2]) == pytest.approx(evidence.clip().seconds, abs=0.1)
    assert any("Goal reached." in text.get_text() for text in texts)


def test_the_audit_notebook_names_a_judges_errors(tmp_path):
    (tmp_path / "own.py").write_text("def judge(clip, item):\n    raise ValueError('out of order')\n")
    study = write_study(tmp_path, judges={"procedure": [{"method": "ending"}, {"method": "own:judge"}]})
    settings = {"study": str(study), "outputs": str(tmp_path / "outputs"), "items": 1, "stored_only": False}
    done = papermill.execute_notebook(AUDIT, tmp_path / "done.ipynb", settings, progress_bar=False)
    printed = "".join(
        out["text"] for cell in done.cells for out in cell.get("outputs", []) if out.get("name") == "stdout"
    )
    assert re.search("No verdict from own:judge, error.*out of order", printed) and "no audit yet" not in printed


def test_rows_without_their_clips_are_refused_and_not_drawn_empty(lab):
    results = lab.events(1, models=["control/frozen"]).run()
    for rows in (kit.failures(results.assign(score=float("nan"))), results[["model", "item", "score"]]):
        with pytest.raises(kit.KitError, match="where their clips are"):
            kit.plot_cases(rows)


def test_a_saved_report_notices_that_a_clip_has_gone_and_come_back(lab):
    results = lab.events(1, models=["control/frozen"]).run().assign(likeness_only=0, cause="nothing moves")
    results.to_csv(lab.results_folder / "results.csv", index=False)
    clip, report = lab.results_folder / results["clip"][0], kit.Report(lab.results_folder)
    assert "is gone" not in report.save().read_text()
    moved = clip.rename(lab.folder / "moved.mp4")
    assert "is gone" in report.save().read_text()
    moved.rename(clip)
    assert "is gone" not in report.save().read_text()


@pytest.mark.parametrize("column", [False, True])
def test_four_cases_with_long_prompts_fit_a_page(results, column):
    rows = results.iloc[[0] * 4].assign(question="Fill the first cell, and leave the others as they are. " * 12)
    with paper_style():
        assert kit.plot_cases(rows, matplotlib.figure.Figure, column=column).figure.get_figheight() <= 7.4
