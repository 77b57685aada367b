"""The way to one service: a limit on calls at once, back-off, and a stop when nothing can succeed."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random_exponential

from kit.common.notices import notify
from kit.errors import KitError, Refused, Stopped, Unconfirmed, describe
from kit.models.base import Model
from kit.services.faults import Fault, classify

T = TypeVar("T")
ATTEMPTS = 6  # except for 429, which is waited out until the deadline
FAILURES_IN_A_ROW = 10
FAILURES_BEFORE_A_FIRST_CLIP = 3
NOTICE_EVERY_S = 60
NOT_SENT: tuple[Fault, ...] = ("busy", "unreached")
PASSING: tuple[Fault, ...] = (*NOT_SENT, "server", "dropped")
_ADVICE = {"account": "Check the API key and the account's credit.", "unknown-name": "Check its id; it may be retired."}


def service_of(model: Model) -> tuple[str, ...]:
    return model.backend, model.base_url, model.key_env


class RateLimiter:
    def __init__(self, concurrency: int, interrupted: threading.Event) -> None:
        self.concurrency, self.slots, self.interrupted = concurrency, threading.Semaphore(concurrency), interrupted
        self._stops: dict[str | None, str] = {}  # why, by model name; None for the whole service
        self._failed_requests = 0
        self._failed_jobs: Counter[str] = Counter()
        self._delivered: set[str] = set()
        self._first_job: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._noticed = -float("inf")

    def check_open(self, model: Model) -> None:
        self.pause(0)
        if reason := self._stops.get(None) or self._stops.get(model.name):
            raise Stopped(reason)

    def pause(self, seconds: float) -> None:
        if self.interrupted.wait(seconds):
            raise Stopped("The run was interrupted.")

    def explain_wait(self, reason: str) -> None:
        if time.monotonic() - self._noticed > NOTICE_EVERY_S:
            self._noticed = time.monotonic()
            notify(reason)

    def retry(self, model: Model, call: Callable[[], T], faults: Collection[Fault]) -> T:
        def exhausted(state: RetryCallState) -> bool:
            error = state.outcome and state.outcome.exception()
            assert error
            if (state.seconds_since_start or 0) > model.deadline_s:
                return True
            if state.attempt_number > 1:
                self.explain_wait(f"Waiting for {model.name}, which answered: {describe(error)[:300]}")
            return classify(error) != "busy" and state.attempt_number >= ATTEMPTS

        return Retrying(
            retry=retry_if_exception(lambda error: not isinstance(error, KitError) and classify(error) in faults),
            wait=wait_random_exponential(model.poll_s / 2, max=model.poll_s * 15),
            stop=exhausted,
            sleep=self.pause,
            reraise=True,
        )(call)

    def send(self, model: Model, call: Callable[[], T], faults: Collection[Fault]) -> T:
        """A new request. A failure that every other request would meet too stops the service."""
        try:
            result = self.retry(model, call, faults)
        except Exception as error:
            if isinstance(error, KitError) and not isinstance(error, Unconfirmed):
                raise
            fault = classify(error)
            if fault in _ADVICE:
                reason = f"{model.name} is stopped. {_ADVICE[fault]} {describe(error)}"
                self._stops.setdefault(None if fault == "account" else model.name, reason)
                self.check_open(model)
            if fault in PASSING or isinstance(error, Unconfirmed):
                self._failed_requests += 1
            if self._failed_requests >= FAILURES_IN_A_ROW:
                reason = f"{model.name} is stopped after {self._failed_requests} failures in a row. {describe(error)}"
                self._stops.setdefault(None, reason)
            raise
        self._failed_requests = 0
        return result

    @contextmanager
    def new_job(self, model: Model) -> Iterator[None]:
        """A model's jobs go one at a time until one delivers: services report a bad argument only in the result."""
        with self._first_job[model.name]:
            if model.name not in self._delivered:
                yield
                return
        yield

    def job_delivered(self, model: Model) -> None:
        self._delivered.add(model.name)
        self._failed_jobs[model.name] = 0

    def job_failed(self, model: Model, error: Exception) -> None:
        """For a job that was charged and gave no clip. A filter counts only while it has let nothing through."""
        has_delivered, is_refusal = model.name in self._delivered, isinstance(error, Refused)
        if is_refusal and has_delivered:
            return
        self._failed_jobs[model.name] += 1
        failed = self._failed_jobs[model.name]
        if failed >= (FAILURES_IN_A_ROW if has_delivered or is_refusal else FAILURES_BEFORE_A_FIRST_CLIP):
            reason = f"{model.name} is stopped after {failed} jobs in a row gave no clip. {describe(error)}"
            self._stops.setdefault(model.name, reason)
