"""Executing notebooks with Papermill, one after another in one kernel."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines

from kit.common.files import atomic
from kit.runner.notebooks import Job


class _InRunningKernel(Engine):  # type: ignore[misc]
    """Starting a kernel and importing the kit takes longer than a notebook does, so notebooks share kernels."""

    @classmethod
    def execute_managed_notebook(cls, notebook: Any, kernel_name: str, host: Any, **_: Any) -> None:
        client = PapermillNotebookClient(notebook, km=host.km, timeout=None)
        client.kc = host.kc
        # Frozen, the libraries are not searched for garbage at each reset.
        client.kc.execute("get_ipython().reset(); __import__('gc').freeze()", silent=True)
        client.execute()


papermill_engines.register("kit", _InRunningKernel)


def execute(jobs: Iterable[Job], bar: Any = None) -> dict[Path, str]:
    """What went wrong, for each notebook that failed. The executed notebook is kept either way."""
    # With no folders to search, Jupyter starts this interpreter, whatever kernels are registered.
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    blank = nbformat.NotebookNode()  # type: ignore[no-untyped-call]
    host = NotebookClient(blank, kernel, extra_arguments=["--log-level=ERROR"])
    options = {"kernel_name": "python3", "progress_bar": False, "request_save_on_cell_execute": False}
    problems, jobs = {}, iter(jobs)
    with host.setup_kernel(cleanup_kc=True):
        for job in jobs:
            with atomic(job.target) as scratch:
                try:
                    papermill.execute_notebook(job.source, scratch, job.parameters, "kit", host=host, **options)
                except papermill.PapermillExecutionError as error:
                    problems[job.target] = f"{job.target} stopped with {error.ename}: {error.evalue}"
                except DeadKernelError:
                    return problems | {
                        left.target: f"{left.target} is unfinished, as its kernel died. Free some memory and run again."
                        for left in [job, *jobs]
                    }
            if bar:
                bar.update()
    return problems
