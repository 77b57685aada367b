"""Whether a piece of work may start threads of its own. In a run it may not, as the run's workers fill the cores."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from kit.common.opencv import cv2

_taken: list[None] = []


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


@contextmanager
def taking_a_core() -> Iterator[None]:
    """For work in a thread that keeps a core busy beside the caller's."""
    _taken.append(None)
    try:
        yield
    finally:
        _taken.pop()


def has_spare_cores() -> bool:
    return cv2.getNumThreads() > 1


def has_idle_cores() -> bool:
    return cv2.getNumThreads() > 1 + len(_taken)
