"""Executing the kit's notebooks with Papermill: one per track, model and domain, then the report."""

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
from tqdm.auto import tqdm

from kit.files import atomic, digest, read_text, safe_name
from kit.places import template
from kit.run.pipeline import Pipeline


@dataclass(frozen=True)
class Job:
    name: str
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
            source = template("notebooks") / f"{job.name}.ipynb"
            with atomic(job.target) as scratch:
                try:
                    papermill.execute_notebook(source, scratch, job.parameters, "kit", host=host, **options)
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


def execute_all(pipeline: Pipeline, results: pd.DataFrame) -> list[str]:
    common = {"study": str(pipeline.study.path), "outputs": str(pipeline.shop.outputs)}
    store, folder = pipeline.shop.store, pipeline.folder / "notebooks"
    wanted = {(case.track, case.model.name, case.item.domain) for case in pipeline.cases if not case.audit}
    jobs, stamps = [], {}
    for (track, model, domain), rows in results.groupby(["track", "model", "domain"], sort=False):
        if (track, model, domain) not in wanted:
            continue
        name = "_".join(safe_name(re.sub(r" & |[ /]", "-", str(part))) for part in (track, model, domain))
        target = folder / f"{name}.ipynb"
        # A notebook whose rows are unchanged would come out the same.
        stamp = {"rows": digest([rows.to_csv(index=False), read_text(template("notebooks") / f"{track}.ipynb")])}
        if not target.is_file() or store.get("notebooks", digest(str(target))) != stamp:
            jobs.append(Job(str(track), target, common | {"model": model, "domain": domain, "stored_only": True}))
            stamps[target] = stamp

    # The report reads only results.csv and takes longest, so it need not wait its turn.
    published = "procedure" in pipeline.study.suites and pipeline.study.suites["procedure"].path != "builtin"
    report = Job("report", folder / "report.ipynb", common | {"published": published})
    kernels = min(os.cpu_count() or 1, 8, len(jobs))
    shares = [[report], *(jobs[first::kernels] for first in range(kernels))]
    with ThreadPoolExecutor(len(shares)) as pool, tqdm(desc="notebooks", total=len(jobs) + 1) as bar:
        outcomes = pool.map(lambda share: execute(share, bar), shares)
        problems = {target: problem for outcome in outcomes for target, problem in outcome.items()}
    for target, stamp in stamps.items():
        store.put("notebooks", digest(str(target)), {} if target in problems else stamp)
    return list(problems.values())
