"""Executing the kit's notebooks with Papermill: one per track, model and domain, then the report."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from tqdm.auto import tqdm

from kit.files import atomic, digest, safe_name
from kit.places import template
from kit.run.pipeline import Pipeline


class _OwnKernel(AsyncKernelManager):
    """With no folders to search, Jupyter starts this interpreter, whatever kernels are registered."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))


def execute(name: str, target: Path, parameters: dict[str, Any]) -> str:
    """What went wrong, or "". The executed notebook is kept either way."""
    with atomic(target) as scratch:
        try:
            papermill.execute_notebook(
                template("notebooks") / f"{name}.ipynb",
                scratch,
                parameters,
                kernel_name="python3",
                kernel_manager_class=_OwnKernel,
                progress_bar=False,
                request_save_on_cell_execute=False,
                extra_arguments=["--log-level=ERROR"],
            )
        except papermill.PapermillExecutionError as error:
            return f"{target} stopped with {error.ename}: {error.evalue}"
    return ""


def execute_all(pipeline: Pipeline, results: pd.DataFrame) -> list[str]:
    common = {"study": str(pipeline.study.path), "outputs": str(pipeline.shop.outputs)}
    store, folder, jobs = pipeline.shop.store, pipeline.folder / "notebooks", []
    wanted = {(case.track, case.model.name, case.item.domain) for case in pipeline.cases if not case.audit}
    for (track, model, domain), rows in results.groupby(["track", "model", "domain"], sort=False):
        if (track, model, domain) not in wanted:
            continue
        name = "_".join(safe_name(re.sub(r" & |[ /]", "-", str(part))) for part in (track, model, domain))
        target = folder / f"{name}.ipynb"
        # A notebook whose rows are unchanged would come out the same.
        stamp = digest([rows.to_csv(index=False), (template("notebooks") / f"{track}.ipynb").read_text("utf-8")])
        if not target.is_file() or store.get("notebooks", digest(str(target))) != {"rows": stamp}:
            jobs.append((str(track), target, common | {"model": model, "domain": domain, "stored_only": True}, stamp))

    def run(job: tuple[str, Path, dict[str, Any], str]) -> str:
        track, target, parameters, stamp = job
        problem = execute(track, target, parameters)
        store.put("notebooks", digest(str(target)), {"rows": "" if problem else stamp})
        return problem

    published = "procedure" in pipeline.study.suites and pipeline.study.suites["procedure"].path != "builtin"
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        # The report reads only results.csv and takes longest, so it need not wait its turn.
        report = pool.submit(execute, "report", folder / "report.ipynb", common | {"published": published})
        problems = list(tqdm(pool.map(run, jobs), "notebooks", len(jobs), disable=not jobs))
    return list(filter(None, [*problems, report.result()]))
