"""One case in full: what went in, what came out, and why it got its score."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as ui
import pandas as pd

from kit.analysis.evidence import Evidence
from kit.analysis.figures.endings import ending_picture
from kit.analysis.results import CLIP
from kit.common.markup import facts, image, text
from kit.errors import KitError
from kit.media.images import read_image
from kit.store.columns import ALIGNMENT, AUDITOR
from kit.widgets.buttons import or_error
from kit.widgets.player import Player, Shown

GOLD, GOLD_PICTURE, VERDICT = "The gold clip", "The gold picture", "What the judge compared"
_PARTS = ("completeness", "rubric", "progress", "efficiency", *AUDITOR, *ALIGNMENT)
_QUESTION = {"perception": "Question", "prediction": "Input", "procedure": "Goal"}


def input_beside(evidence: Evidence, pairs: Mapping[str, object], height: int) -> str:
    style = f"width:100%;max-height:{height}px;object-fit:contain;object-position:left top"
    given = or_error(lambda: image(evidence.condition, 1280, style) if evidence.condition else "")
    halves = "".join(
        f'<div style="flex:1 1 0;min-width:0;max-height:{height}px;overflow:auto">{half}</div>'
        for half in (given, facts(pairs))
    )
    return f'<div style="display:flex;gap:8px">{halves}</div>'


def golds(evidence: Evidence) -> dict[str, Shown]:
    """What the clip should have shown, by caption."""
    shown = [Shown(GOLD, lambda: evidence.gold)] if evidence.row["gold"] else []
    if picture := evidence.file("gold_image"):
        shown.append(Shown(GOLD_PICTURE, partial(read_image, picture)))
    return {each.caption: each for each in shown}


def _shown(evidence: Evidence) -> Shown:
    paths = []
    with suppress(KitError):
        paths = evidence.record.get("paths", [])
    return Shown(f"{evidence.model}: {evidence.outcome}", evidence.clip, evidence.violations, paths)


class CaseView:
    def __init__(self, folder: Path, results: pd.DataFrame) -> None:
        self.folder, self.results = folder, results
        self.summary, self.calls, self.player = ui.HTML(), ui.HTML(), Player(height=280)
        self.choice = ui.Dropdown(description="Beside it", layout={"flex": "1 1 0", "min_width": "0"})
        self.choice.observe(lambda _: self._play(), "value")
        self.widget = ui.VBox([self.player, self.summary, self.calls])
        self._own: list[Shown] = []
        self._others: dict[str, Shown] = {}
        self._is_moving = False
        self._chosen = ""  # by the user, and kept from case to case

    def show(self, row: Mapping[Any, Any]) -> None:
        evidence = Evidence(self.folder, row)
        self.summary.value = input_beside(evidence, self._facts(evidence), 300)
        self.calls.value = or_error(lambda: self._prompts(evidence))
        same = self.results[self.results["item"] == row["item"]]
        same = same[(same.track == row["track"]) & (same["clip"] != "")]
        # Under the same judge, where it has one.
        same = same.sort_values(
            ["method", "judge"], key=lambda names: names != row[names.name], kind="stable"
        ).drop_duplicates(CLIP)
        others = [
            Evidence(self.folder, other)
            for other in same.to_dict("records")
            if any(other[name] != row[name] for name in CLIP)
        ]
        self._own = [_shown(evidence)] if row["clip"] else []
        references = golds(evidence)
        if row["method"] == "ending" and row["status"] == "scored":
            references = {VERDICT: Shown(VERDICT, partial(ending_picture, evidence))} | references
        self._others = references | {other.model: _shown(other) for other in others}
        self._is_moving = True
        self.choice.options = ["nothing", *self._others]
        self.choice.value = self._chosen if self._chosen in self.choice.options else next(iter(references), "nothing")
        self._is_moving = False
        self._play(by_user=False)

    def _play(self, by_user: bool = True) -> None:
        if not self._is_moving:
            self._chosen = self.choice.value if by_user else self._chosen
            shown = [*self._own, *filter(None, [self._others.get(self.choice.value)])]
            self.player.layout.display = None if shown else "none"
            self.player.show(*shown)

    def _facts(self, evidence: Evidence) -> dict[str, object]:
        row = evidence.row
        is_scored = row["status"] == "scored"
        is_answer = is_scored and row["track"] == "perception"
        parts = [name for name in _PARTS if pd.notna(row[name])]
        return {
            "Case": f"{evidence.name} ({row['domain']})",
            "Score": is_scored and f"{row['score']:.2f}, by {row['method']} {row['judge']}",
            "Cause": row["cause"]
            or (row["likeness_only"] == 1 and "None: this score is a likeness, not a pass or a fail"),
            "Status": not is_scored and f"{row['status']}: {row['detail']}",
            _QUESTION.get(row["track"], "Question"): row["question"],
            "Options": row["choices"],
            "Answer": row["answer"],
            "Transcript": is_answer and row["clip"] and (row["transcript"] or "(no speech)"),
            "Said": is_answer and (row["said"] or "no answer"),
            "Shown": row["shown"] or (is_answer and row["clip"] and "no answer"),
            "Parts": ", ".join(f"{name.replace('_', ' ')} {row[name]:.2f}" for name in parts),
            "Reason": row["reason"],
        }

    def _prompts(self, evidence: Evidence) -> str:
        prompts = {"Sent": evidence.prompt, "As the provider rewrote it": evidence.row["rewritten_prompt"]}
        sent = {"Prompt for the generator": facts(prompts)} if evidence.prompt else {}
        for number, call in enumerate(evidence.record.get("calls", []), 1):
            sent[f"Call {number}, to {call['model']}"] = facts({"Sent": call["prompt"], "Reply": call["text"]})
        return "".join(f"<details><summary>{text(title)}</summary>{body}</details>" for title, body in sent.items())
