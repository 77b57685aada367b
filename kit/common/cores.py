"""Whether a piece of work may start threads of its own. In a run it may not, as the run's workers fill the cores."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
from threadpoolctl import threadpool_limits


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Under busy workers, BLAS's and OpenCV's own threads spin while they wait, and a decoder's only add work."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(threads)


def has_spare_cores() -> bool:
    return cv2.getNumThreads() > 1
