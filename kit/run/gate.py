"""The way to one service: a limit on calls at once, back-off, and a stop when nothing can succeed."""

import threading
from collections.abc import Callable, Collection
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random_exponential

from kit.errors import KitError, Stopped, Unconfirmed
from kit.models.base import Model
from kit.models.faults import Fault, classify, describe

T = TypeVar("T")
ATTEMPTS = 6  # except for 429, which is waited out until the deadline
FAILURES_IN_A_ROW = 10
NOT_SENT: tuple[Fault, ...] = ("busy", "unreached")
PASSING: tuple[Fault, ...] = (*NOT_SENT, "server", "dropped")


class Gate:
    def __init__(self, concurrency: int, halt: threading.Event) -> None:
        self.slots, self.halt = threading.Semaphore(concurrency), halt
        self._stops: dict[str | None, str] = {}  # by model id; None for the whole service
        self._failures = 0

    def check_open(self, model: Model) -> None:
        self.pause(0)
        if reason := self._stops.get(None) or self._stops.get(model.id):
            raise Stopped(reason)

    def pause(self, seconds: float) -> None:
        if self.halt.wait(seconds):
            raise Stopped("The run was interrupted.")

    def retry(self, model: Model, call: Callable[[], T], faults: Collection[Fault]) -> T:
        def exhausted(state: RetryCallState) -> bool:
            error = state.outcome and state.outcome.exception()
            patient = error and classify(error) == "busy"
            return (state.seconds_since_start or 0) > model.deadline_s or (
                not patient and state.attempt_number >= ATTEMPTS
            )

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
            self._failures += fault in PASSING or isinstance(error, Unconfirmed)
            if fault in ("account", "unknown-name"):
                advice = (
                    "Check the key and the account's credit."
                    if fault == "account"
                    else "Check its id; it may be retired."
                )
                self._stops.setdefault(
                    None if fault == "account" else model.id,
                    f"{model.name} is stopped. {advice} {describe(error)}",
                )
                self.check_open(model)
            if self._failures >= FAILURES_IN_A_ROW:
                self._stops.setdefault(
                    None,
                    f"{model.name} is stopped after {self._failures} failures in a row. {describe(error)}",
                )
            raise
        self._failures = 0
        return result
