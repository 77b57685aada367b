"""Executing the kit's notebooks with Papermill: one per track, model, domain and variant, then the report."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines

from kit.common.files import atomic, digest, file_hash, read_text, safe_name, template
from kit.common.notices import progress_bar
from kit.common.settings import located
from kit.runner.opened import OpenStudy


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    parameters: dict[str, Any]


class _InRunningKernel(Engine):  # type: ignore[misc]
    """Starting a kernel and importing the kit takes longer than a notebook does, so notebooks share kernels."""

    @classmethod
    def execute_managed_notebook(cls, notebook: Any, kernel_name: str, host: Any, **_: Any) -> None:
        client = PapermillNotebookClient(notebook, km=host.km, timeout=None)
        client.kc = host.kc
        client.kc.execute("get_ipython().reset()", silent=True)
        client.execute()


papermill_engines.register("kit", _InRunningKernel)


def execute(jobs: Sequence[Job], bar: Any = None) -> dict[Path, str]:
    """What went wrong, for each notebook that failed. The executed notebook is kept either way."""
    # With no folders to search, Jupyter starts this interpreter, whatever kernels are registered.
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    blank = nbformat.NotebookNode()  # type: ignore[no-untyped-call]
    host = NotebookClient(blank, kernel, extra_arguments=["--log-level=ERROR"])
    options = {"kernel_name": "python3", "progress_bar": False, "request_save_on_cell_execute": False}
    problems = {}
    with host.setup_kernel(cleanup_kc=True):
        for index, job in enumerate(jobs):
            with atomic(job.target) as scratch:
                try:
                    papermill.execute_notebook(job.source, scratch, job.parameters, "kit", host=host, **options)
                except papermill.PapermillExecutionError as error:
                    problems[job.target] = f"{job.target} stopped with {error.ename}: {error.evalue}"
                except DeadKernelError:
                    return problems | {
                        left.target: f"{left.target} is unfinished, as its kernel died. Free some memory and run again."
                        for left in jobs[index:]
                    }
            if bar:
                bar.update()
    return problems


def execute_all(opened: OpenStudy, results: pd.DataFrame, chosen: pd.DataFrame) -> list[str]:
    """For the parts of `results` that have a score and a row among the `chosen`. The notebooks do no work."""
    study, store, folder = opened.study, opened.session.store, opened.folder / "notebooks"
    own = (
        Path(located(study.path.parent, study.settings.notebooks))
        if study.settings.notebooks
        else template("notebooks")
    )

    def source(name: str) -> Path:
        return own / f"{name}.ipynb" if (own / f"{name}.ipynb").is_file() else template("notebooks") / f"{name}.ipynb"

    # Every parameter is given, as a user's copy may have been saved with any value.
    common = {"study": str(study.path), "outputs": str(opened.session.outputs)}
    parts = ["track", "model", "domain", "variant"]
    wanted = set(chosen[parts].itertuples(index=False))
    settings = {"others": [], "published": opened.study.shows_published, "save": False}
    report_inputs = [file_hash(file) for file in sorted([*opened.folder.glob("*.csv"), opened.folder / "run.json"])]
    jobs = [(Job(source("report"), folder / "report.ipynb", common | settings), digest(report_inputs))]
    for names, rows in results.groupby(parts, sort=False):
        track, model, domain, variant = map(str, names)
        if names in wanted and rows.score.notna().any() and source(track).is_file():
            name = "_".join(safe_name(re.sub(r" & |[ /]", "-", str(part))) for part in names if part)
            choice = {"model": model, "domain": domain, "variant": variant or None, "limit": None, "stored_only": True}
            inputs = digest(int(pd.util.hash_pandas_object(rows, index=False).sum()))
            jobs.append((Job(source(track), folder / f"{name}.ipynb", common | choice), inputs))

    # A notebook whose inputs are unchanged would come out the same.
    stamps = {job.target: {"rows": digest([inputs, read_text(job.source)])} for job, inputs in jobs}
    due = [
        job
        for job, _ in jobs
        if not job.target.is_file() or store.get("notebooks", digest(str(job.target))) != stamps[job.target]
    ]
    kernels = min(os.cpu_count() or 1, 8, len(due))
    with ThreadPoolExecutor(kernels or 1) as pool, progress_bar("notebooks", len(due)) as bar:
        outcomes = pool.map(lambda first: execute(due[first::kernels], bar), range(kernels))
        problems = {target: problem for outcome in outcomes for target, problem in outcome.items()}
    for job in due:
        store.put("notebooks", digest(str(job.target)), {} if job.target in problems else stamps[job.target])
    return list(problems.values())
