"""One case in full: what went in, what came out, and why it got its score."""

import json
from functools import partial
from pathlib import Path

import ipywidgets as ui
import pandas as pd

from kit.models.folder import SUFFIXES
from kit.store import read_record
from kit.widgets.controls import Pending, or_error
from kit.widgets.markup import filmstrip, image, text
from kit.widgets.player import Player
from kit.widgets.rows import Row, clip_of, gold_of, name_of, prompt_of


def facts(pairs: Row) -> str:
    heading = "text-align:left;vertical-align:top;padding:2px 10px 2px 0;white-space:nowrap"
    rows = (
        f'<tr><th style="{heading}">{name}</th><td>{text(value)}</td></tr>' for name, value in pairs.items() if value
    )
    return f'<table style="line-height:1.4;overflow-wrap:anywhere">{"".join(rows)}</table>'


def side_by_side(folder: Path, row: Row, pairs: Row) -> str:
    given = or_error(lambda: image(folder / row["condition"], 1280, "width:100%")) if row["condition"] else ""
    halves = "".join(f'<div style="flex:1 1 0">{half}</div>' for half in (given, facts(pairs)))
    return f'<div style="display:flex;gap:12px">{halves}</div>'


class CaseView:
    def __init__(self, folder: Path, results: pd.DataFrame) -> None:
        self.folder, self.results = folder, results
        self.summary, self.strip, self.calls = ui.HTML(), Pending(), ui.HTML()
        self.clip, self.beside = Player(), Player()
        self.choice = ui.Dropdown(description="Beside it", layout={"width": "360px"})
        self.choice.observe(lambda _: self.beside.show(self.choice.label or "", self.choice.value), "value")
        players = ui.HBox([self.clip.widget, self.beside.widget])
        self.widget = ui.VBox([self.summary, players, self.choice, self.strip.widget, self.calls])

    def show(self, row: Row) -> None:
        folder, clip, scored = self.folder, clip_of(self.folder, row), row["status"] == "scored"
        parts = ["completeness", "rubric", "semantic_alignment", "reference_consistency", "physical_validity"]
        heard = row["track"] == "perception" and scored
        self.summary.value = side_by_side(
            folder,
            row,
            {
                "Case": f"{name_of(row)} on {row['item']} ({row['domain']})",
                {"perception": "Question", "prediction": "Input", "procedure": "Goal"}[row["track"]]: row["question"],
                "Key": row["answer"],
                "Transcript": heard and clip and (row["transcript"] or "(no speech)"),
                "Said": heard and (row["said"] or "no answer"),
                "Shown": heard and clip and (row["shown"] or "no answer"),
                "Score": scored and f"{row['score']:.2f}, by {row['method']} {row['judge']}",
                "Parts": ", ".join(
                    f"{name.replace('_', ' ')} {row[name]:.2f}" for name in parts if pd.notna(row[name])
                ),
                "Reasoning": row["reason"],
                "Status": not scored and f"{row['status']}: {row['detail']}",
            },
        )
        self.clip.show(name_of(row), clip, json.loads(row["violations"] or "[]"))
        same_item = self.results[self.results["item"] == row["item"]]
        others = {"The gold clip": gold_of(folder, row)} | {
            name_of(other): clip_of(folder, other)
            for other in same_item.to_dict("records")
            if other["track"] == row["track"] and name_of(other) != name_of(row)
        }
        options, kept = {name: span for name, span in others.items() if span}, self.choice.label
        with self.choice.hold_trait_notifications():
            self.choice.options = list(options.items())
        self.choice.index = (list(options).index(kept) if kept in options else 0) if options else None
        self.choice.layout.display = None if options else "none"
        self.beside.show(self.choice.label or "", self.choice.value)
        moving = clip and clip.video.suffix.lower() not in SUFFIXES["image"]
        self.strip.show(partial(filmstrip, folder / row["clip"]) if moving else None)
        self.calls.value = or_error(lambda: self._prompts(row))

    def _prompts(self, row: Row) -> str:
        sent = {"Prompt for the generator": facts({"Sent": prompt_of(self.folder, row)})} if row.get("prompt") else {}
        verdict = read_record(self.folder / row["verdict"]) if row["verdict"] else None
        for number, call in enumerate((verdict or {}).get("calls", []), 1):
            sent[f"Call {number}, to {call['model']}"] = facts({"Sent": call["prompt"], "Reply": call["text"]})
        return "".join(f"<details><summary>{text(title)}</summary>{body}</details>" for title, body in sent.items())
