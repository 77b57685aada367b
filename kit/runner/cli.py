"""The `kit` command. Each command imports what it needs, so that `kit --help` is quick."""

import atexit
import gc
import os
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from kit.common.files import read_text, template
from kit.errors import KitError
from kit.services.signals import treat_signals_as_ctrl_c

app = typer.Typer(
    help="Measure whether video generators reason.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, API keys among them
    rich_markup_mode=None,
)
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.yaml", show_default=False)]
Outputs = Annotated[Path, typer.Option(metavar="DIR", help="Holds the store and one folder per study.")]
Models = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this model; repeatable.")]
Domains = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this domain; repeatable.")]
Variants = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this variant; repeatable.")]
Limit = Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the first N items of each track.")]
Regenerate = Annotated[
    bool, typer.Option("--regenerate", help="Accept an edit that replaces paid clips or outdates a folder's.")
]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster; `local` starts one.")]
INTERRUPTED = "Interrupted. Run the same command to go on."


def _finish(problems: Sequence[str]) -> None:
    for problem in problems:
        print(problem, file=sys.stderr)
    raise typer.Exit(1 if problems else 0)


@app.command("plan", help="Show what would run, what it would cost and how long it would take. Spends nothing.")
@app.command("run", help="Do what is left of a study, then write its results and report.")
def run_or_plan(
    command: typer.Context,
    study: StudyFile,
    outputs: Outputs = Path("outputs"),
    model: Models = None,
    domain: Domains = None,
    variant: Variants = None,
    limit: Limit = None,
    regenerate: Regenerate = False,
    ray: Ray = None,
) -> None:
    """One function, so that any run can be planned by changing one word."""
    from kit.analysis.results import load_results, problems
    from kit.runner import running
    from kit.runner.cases import select
    from kit.runner.opened import OpenStudy

    opened = OpenStudy(study, outputs)
    cases = select(opened.cases, model, domain, variant, limit=limit)
    if command.info_name == "plan":
        print("\n".join(running.describe_plan(opened, cases, regenerate)))
        return
    try:
        found = running.work(opened, cases, regenerate, ray)
    except KeyboardInterrupt:
        _finish([INTERRUPTED])
    gc.freeze()  # so that drawing the report does not search the models for garbage
    from kit.analysis.report.document import LEADERBOARDS, Report
    from kit.runner.notebooks import execute_all

    try:
        report = Report(opened.folder, published=opened.study.shows_published)
        chosen = running.rows_of(report.results, cases)
        with ThreadPoolExecutor(1) as aside:  # kernels spend much of their time waiting
            saved = aside.submit(report.save)
            found += execute_all(opened, report.results, chosen)
        page = saved.result()
        print(f"\n{read_text(report.out / LEADERBOARDS)}\nReport:  {page}")
        found += problems(chosen)
        if (chosen.status == "unreadable").all():
            found.append("No item could be read by its judge.")
        if any(case.is_audit for case in cases):
            found += problems(load_results(opened.folder, "audit.csv"))
    except KeyboardInterrupt:
        found.append(INTERRUPTED)
    except KitError as error:  # work was done, so this is not status 2
        found.append(str(error))
    print(f"Results: {opened.folder / 'results.csv'}")
    if spent := opened.session.spent_usd:
        print(f"Spent or held: ${spent:,.2f} of ${opened.session.budget_usd:,.2f}")
    _finish(found)


@app.command()
def conditions(
    study: StudyFile,
    outputs: Outputs = Path("outputs"),
    targets: Annotated[bool, typer.Option("--targets", help="Also write each item's right clip, to train on.")] = False,
) -> None:
    """Write each item's image and prompt, to generate clips elsewhere."""
    from kit.analysis.results import load_results, problems
    from kit.runner import running
    from kit.runner.export import export_targets
    from kit.runner.opened import OpenStudy

    opened = OpenStudy(study, outputs)
    found = running.work(opened, opened.cases, only_conditions=True)
    results = load_results(opened.folder)
    count = len(results[results.condition != ""].drop_duplicates(["track", "variant", "item"]))
    print(f"{count:,} images and their prompts are in {opened.folder / 'conditions'}")
    if targets:
        for manifest in export_targets(opened):
            print(f"Targets: {manifest}")
    _finish(found + problems(results[results.condition == ""]))


@app.command()
def release(study: StudyFile, outputs: Outputs = Path("outputs")) -> None:
    """Allow requests that are unconfirmed, stuck or have failed twice to be sent again."""
    from kit.runner import running
    from kit.runner.opened import OpenStudy

    count = running.release(OpenStudy(study, outputs))
    print(f"Released {count:,} requests.")
    if count:
        print("Their cost stays charged to the budget, as they may have been billed.")


@app.command()
def share(
    study: StudyFile, folder: Annotated[Path, typer.Argument(metavar="DIR")], outputs: Outputs = Path("outputs")
) -> None:
    """Write a folder that stands alone, with the results, the report and the clips. Merges labels that came back."""
    from kit.analysis.results import study_folder
    from kit.runner.sharing import share

    print("\n".join(share(study_folder(study, outputs), folder)))


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Copy the notebooks and example studies into a folder. Overwrites nothing."""
    for name in ("notebooks", "params"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for source in sorted(template(name).glob("[!._]*.*")):
            if (target := folder / name / source.name).exists():
                print(f"Kept your {target}")
            else:
                shutil.copyfile(source, target)
    print(f"Next: cd {folder} && kit run params/demo.yaml")


@app.command()
def models() -> None:
    """List the catalog."""
    from tabulate import tabulate

    from kit.models.entries import catalog

    prices = {
        "usd_per_second": "${}/s",
        "usd_per_image": "${}/image",
        "usd_per_m_input": "${}/M in",
        "usd_per_m_output": "${}/M out",
    }
    rows = []
    for name, entry in catalog().items():
        price = ", ".join(form.format(entry[key]) for key, form in prices.items() if key in entry)
        note = entry.get("note", "")
        if "retired" in entry:
            note = f"retired {entry['retired']}; successor: {entry.get('successor', 'none')}. {note}"
        rows.append([name, entry.get("output", "video"), entry["backend"], price, entry.get("checked"), note])
    print(tabulate(rows, ["name", "output", "back end", "price", "checked", "note"]))


def _mute_teardown() -> None:
    """Triton would list the objects that `gc.freeze` keeps alive, as if something had gone wrong."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def main() -> None:
    atexit.register(_mute_teardown)  # first, so that it runs last
    treat_signals_as_ctrl_c()
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own pool keeps what pandas has freed
    sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]  # jsonschema would spend 2 s on an unused grammar
    try:
        app()
    except (KitError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or Python would spend 2 s on its way out, searching torch and pandas for garbage
