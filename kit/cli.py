"""The `kit` command. Each command imports what it needs, so that `kit --help` is quick."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kit.errors import KitError
from kit.places import template

if TYPE_CHECKING:
    from kit.run.pipeline import Pipeline

app = typer.Typer(
    help="Measure whether video generators reason.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
    rich_markup_mode=None,
)
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.yaml", show_default=False)]
Outputs = Annotated[Path, typer.Option(metavar="DIR", help="Holds the store and one folder per study.")]
Models = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this model; repeatable.")]
Domains = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this domain; repeatable.")]
Limit = Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the first N items of each track.")]
Regenerate = Annotated[
    bool, typer.Option("--regenerate", help="Accept an edit that replaces paid clips or outdates a folder's.")
]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster; `local` starts one.")]


def _open(
    study: Path,
    outputs: Path,
    model: Sequence[str] | None = None,
    domain: Sequence[str] | None = None,
    limit: int | None = None,
    empty_folders: bool = False,
) -> "Pipeline":
    from kit.run.cases import Selection
    from kit.run.pipeline import Pipeline
    from kit.study import load_study

    return Pipeline(load_study(study), outputs, Selection(model or (), domain or (), limit), empty_folders)


def _finish(problems: Sequence[str]) -> None:
    for problem in problems:
        print(problem, file=sys.stderr)
    raise typer.Exit(1 if problems else 0)


@app.command()
def run(
    study: StudyFile,
    outputs: Outputs = Path("outputs"),
    model: Models = None,
    domain: Domains = None,
    limit: Limit = None,
    regenerate: Regenerate = False,
    ray: Ray = None,
) -> None:
    """Do what is left of a study, then write its results and report."""
    from kit.analysis.report import headline
    from kit.run import notebooks, publish

    pipeline = _open(study, outputs, model, domain, limit)
    problems = []
    try:
        pipeline.prepare(regenerate, ray)
        try:
            pipeline.run()
        except KeyboardInterrupt:
            problems.append("Interrupted. Run the same command to go on.")
    finally:
        notices = pipeline.close()
    try:
        results = publish.publish(pipeline)
        if not problems:
            problems += notebooks.execute_all(pipeline, results)
            print(f"\n{headline(results)}\n\nReport:  {pipeline.folder / 'report.html'}")
        print(f"Results: {pipeline.folder / 'results.csv'}")
        if spent := pipeline.shop.ledger.spent():
            print(f"Spent or held: ${spent:,.2f} of ${pipeline.study.settings.budget_usd:,.2f}")
        for line in publish.missing_clips(pipeline):
            print(line)
        problems += publish.failures(pipeline, results)
    except KitError as error:  # work was done, so this is not status 2
        problems.append(str(error))
    _finish([*notices, *problems])


@app.command()
def plan(
    study: StudyFile,
    outputs: Outputs = Path("outputs"),
    model: Models = None,
    domain: Domains = None,
    limit: Limit = None,
    regenerate: Regenerate = False,
    ray: Ray = None,
) -> None:
    """Show what would run and what it would cost. Spends nothing."""
    from kit.analysis.statistics import detectable_difference
    from kit.run import edits
    from kit.run.plan import table

    pipeline = _open(study, outputs, model, domain, limit)
    planned = table(pipeline.plan())
    print(planned.to_string(index=False, formatters={"usd": "${:,.2f}".format}))
    budget, spent, cost = pipeline.study.settings.budget_usd, pipeline.shop.ledger.spent(), planned.usd.sum()
    print(
        f"\nLeft to pay: ${cost:,.2f} (reading is an estimate). "
        f"Budget: ${budget:,.2f}, of which ${spent:,.2f} is spent or held."
    )
    if cost > budget - spent + 1e-9:
        pipeline.admit()
        print(f"The budget covers {len(pipeline.admitted):,} more items. Raise `budget_usd` for the rest.")
    if planned.held.any():
        print("Held steps are refused, unconfirmed, or have no clip to judge.")
    for track in pipeline.study.suites:
        if groups := len({case.item.group or case.item.id for case in pipeline.cases if case.track == track}):
            points = 100 * detectable_difference(groups)
            print(
                f"{track}: {groups:,} independent groups (videos, twin pairs or items) can detect "
                + (f"a difference of {points:.0f} points." if points < 100 else "no difference.")
            )
    for change in [] if regenerate else edits.replaced(pipeline.shop, pipeline.cases):
        print(f"Needs --regenerate: {change}")


@app.command()
def conditions(study: StudyFile, outputs: Outputs = Path("outputs")) -> None:
    """Write each item's image and prompt, to generate clips elsewhere."""
    from kit.run import publish

    pipeline = _open(study, outputs, empty_folders=True)
    pipeline.prepare(regenerate=True, stages_wanted=("flatten", "describe"))
    pipeline.run()
    notices = pipeline.close()
    results = publish.publish(pipeline)
    print(f"{publish.export_conditions(pipeline):,} images and their prompts are in {pipeline.folder / 'conditions'}")
    _finish([*notices, *publish.failures(pipeline, results)])


@app.command()
def release(study: StudyFile, outputs: Outputs = Path("outputs")) -> None:
    """Allow unconfirmed requests to be sent again."""
    from kit.run import jobs

    pipeline = _open(study, outputs, empty_folders=True)
    count = jobs.release(pipeline.stored, pipeline.cases)
    print(
        f"Released {count:,} requests."
        + (" Their cost stays charged to the budget, as they may have been billed." if count else "")
    )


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

    from kit.models import catalog

    prices = {
        "usd_per_second": "${}/s",
        "usd_per_image": "${}/image",
        "usd_per_m_input": "${}/M in",
        "usd_per_m_output": "${}/M out",
    }
    rows = []
    for name, entry in catalog().items():
        price = ", ".join(form.format(entry[key]) for key, form in prices.items() if key in entry)
        retired = (
            f"retired {entry['retired']}; successor: {entry.get('successor', 'none')}. " if "retired" in entry else ""
        )
        rows.append(
            [
                name,
                entry.get("output", "video"),
                entry["backend"],
                price,
                entry.get("checked"),
                retired + entry.get("note", ""),
            ]
        )
    print(tabulate(rows, ["name", "output", "back end", "price", "checked", "note"]))


def main() -> None:
    try:
        app()
    except (KitError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
