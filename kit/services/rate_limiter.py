"""The way to one service: a limit on calls at once, back-off, and a stop when nothing can succeed."""

import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from kit.common.files import digest
from kit.common.notices import notify
from kit.errors import KitError, Refused, Stopped, Unconfirmed, describe
from kit.models.base import Limited
from kit.services.faults import Fault, classify

ATTEMPTS = 6  # except for 429, which is waited out until the deadline
FAILURES_IN_A_ROW = 10
FAILURES_BEFORE_A_FIRST_CLIP = 3
NOTICE_EVERY_S = 60
NOT_SENT: tuple[Fault, ...] = ("busy", "unreached")
PASSING: tuple[Fault, ...] = (*NOT_SENT, "server", "dropped")
_ADVICE = {"account": "Check the API key and the account's credit.", "unknown-name": "Check its id; it may be retired."}


def credentials() -> str:
    """Differs once an API key or an account has been corrected."""
    return digest(dict(os.environ))


class RateLimiter:
    def __init__(self, concurrency: int, interrupted: threading.Event) -> None:
        self.concurrency, self.slots, self.interrupted = concurrency, threading.Semaphore(concurrency), interrupted
        self._stops: dict[str | None, str] = {}  # why, by model name; None for the whole service
        self._failed_requests = 0
        self._failed_jobs: Counter[str] = Counter()
        self._delivered: set[str] = set()
        self._first_job: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._noticed = self.delivered_at = -float("inf")
        self._refused_credentials = ""

    def check_open(self, model: Limited) -> None:
        self.pause(0)
        if self._refused_credentials and self._refused_credentials != credentials():
            self._refused_credentials = ""
            self._stops.pop(None, None)
        if reason := self._stops.get(None) or self._stops.get(model.name):
            raise Stopped(reason)

    def pause(self, seconds: float) -> None:
        if self.interrupted.wait(seconds):
            raise Stopped("The run was interrupted.")

    def explain_wait(self, reason: str) -> None:
        if time.monotonic() - self._noticed > NOTICE_EVERY_S:
            self._noticed = time.monotonic()
            notify(reason)

    def retry[T](self, model: Limited, call: Callable[[], T], faults: Collection[Fault]) -> T:
        from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random_exponential  # it loads Tornado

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

    def send[T](self, model: Limited, call: Callable[[], T], faults: Collection[Fault]) -> T:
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
                self._refused_credentials = credentials() if fault == "account" else self._refused_credentials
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
    def new_job(self, model: Limited) -> Iterator[None]:
        """A model's jobs go one at a time until one delivers: services report a bad argument only in the result."""
        with self._first_job[model.name]:
            if model.name not in self._delivered:
                yield
                return
        yield

    def job_delivered(self, model: Limited) -> None:
        self._delivered.add(model.name)
        self._failed_jobs[model.name], self.delivered_at = 0, time.monotonic()

    def job_failed(self, model: Limited, error: Exception) -> None:
        """For any request that gave no clip. A filter counts only while it has let nothing through."""
        has_delivered = model.name in self._delivered
        if isinstance(error, Refused) and has_delivered:
            return
        self._failed_jobs[model.name] += 1
        failed = self._failed_jobs[model.name]
        if failed >= (FAILURES_IN_A_ROW if has_delivered else FAILURES_BEFORE_A_FIRST_CLIP):
            reason = f"{model.name} is stopped after {failed} jobs in a row gave no clip. {describe(error)}"
            self._stops.setdefault(model.name, reason)
