"""The notebooks that a run executes: the report, and one for each track, model, domain and variant."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from kit.common.files import digest, file_hash, read_text, safe_name, template
from kit.common.notices import progress_bar
from kit.common.settings import located
from kit.runner.opened import OpenStudy


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    parameters: dict[str, Any]


def execute_all(opened: OpenStudy, results: pd.DataFrame, chosen: pd.DataFrame) -> list[str]:
    """For the parts of `results` that have a score and a row among the `chosen`. The notebooks do no work."""
    study, store, folder = opened.study, opened.session.store, opened.folder / "notebooks"
    shipped = template("notebooks")
    own = Path(located(study.path.parent, study.settings.notebooks or shipped))

    def source(name: str) -> Path:
        return own / f"{name}.ipynb" if (own / f"{name}.ipynb").is_file() else shipped / f"{name}.ipynb"

    # Every parameter is given, as a user's copy may have been saved with any value.
    common = {"study": str(study.path), "outputs": str(opened.session.outputs)}
    parts = ["track", "model", "domain", "variant"]
    wanted = set(chosen[parts].drop_duplicates().itertuples(index=False))
    settings = {"others": [], "published": opened.study.shows_published, "save": False}
    report_inputs = [file_hash(file) for file in sorted([*opened.folder.glob("*.csv"), opened.folder / "run.json"])]
    jobs = [(Job(source("report"), folder / "report.ipynb", common | settings), digest(report_inputs))]
    hashed = results[[*parts, "score"]].assign(hash=pd.util.hash_pandas_object(results, index=False))
    for names, rows in hashed.groupby(parts, sort=False):
        track, model, domain, variant = map(str, names)
        if names in wanted and rows.score.notna().any() and source(track).is_file():
            name = "_".join(safe_name(re.sub(r" & |[ /]", "-", str(part))) for part in names if part)
            choice = {"model": model, "domain": domain, "variant": variant or None, "limit": None, "stored_only": True}
            inputs = digest(int(rows["hash"].sum()))
            jobs.append((Job(source(track), folder / f"{name}.ipynb", common | choice), inputs))

    # A notebook whose inputs are unchanged would come out the same.
    stamps = {job.target: {"rows": digest([inputs, read_text(job.source)])} for job, inputs in jobs}
    due = [
        job
        for job, _ in jobs
        if not job.target.is_file() or store.get("notebooks", digest(str(job.target))) != stamps[job.target]
    ]
    if not due:
        return []
    from kit.runner.kernel import execute  # Papermill takes a second to import

    kernels = min(os.process_cpu_count() or 1, 8, len(due))
    with ThreadPoolExecutor(kernels) as pool, progress_bar("notebooks", len(due)) as bar:
        waiting = iter(due)  # each kernel takes the next
        try:
            outcomes = pool.map(lambda _: execute(waiting, bar), range(kernels))
            problems = {target: problem for outcome in outcomes for target, problem in outcome.items()}
        finally:
            list(waiting)  # after Ctrl-C, no kernel finds another
    for job in due:
        store.put("notebooks", digest(str(job.target)), {} if job.target in problems else stamps[job.target])
    return list(problems.values())
