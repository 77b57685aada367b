"""Buying a clip exactly once. The clip's job.json is written before each step that could lose money.

ready → sending → accepted (with the job's id) → the clip lies beside it
A request that was turned away goes back to `ready`. `failed`, `refused` and `released` may start again with a new
ticket. `sending` and `gone`, found by a later run, are unconfirmed until `kit release`.
"""

import json
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kit.clips import Clip
from kit.common.files import atomic, write
from kit.errors import JobFailed, JobGone, KitError, Missing, Refused, Stopped, Unconfirmed, describe
from kit.models.base import JobBackend, Priced, Request
from kit.services.faults import classify, ended
from kit.services.rate_limiter import ATTEMPTS, NOT_SENT, NOTICE_EVERY_S, PASSING
from kit.services.signals import deferred_signals
from kit.session import Session
from kit.store import Damaged, Store

Job = dict[str, Any]
MOST_FAILURES = 2  # of one clip's jobs, before it waits for `kit release`
RELEASE = "Check the provider's usage page, then run `kit release` on the study (or kit.release) to send it again."


def _job_path(store: Store, key: str) -> Path:
    return store.path("clips", key, "/job.json")


def read_job(store: Store, key: str) -> Job:
    try:
        return store.get("clips", key, "/job.json") or {}
    except Damaged:
        return {"state": "sending", "detail": f"{_job_path(store, key)} is damaged."}


def _write_job(store: Store, key: str, job: Job) -> None:
    write(_job_path(store, key), json.dumps(job, indent=1), durable=True)


def has_id(job: Job) -> bool:
    """A job that is gone is asked for again, in case the last run used the wrong account."""
    return job.get("state") in ("accepted", "gone")


def _is_unconfirmed(job: Job) -> bool:
    """For a job whose clip is not there."""
    return job.get("state") in ("sending", "gone") or (job.get("state") == "done" and bool(job.get("usd")))


def _is_given_up(job: Job) -> bool:
    return bool(job.get("state") == "failed" and job.get("failures", 1) >= MOST_FAILURES)


def _hindrance(job: Job, model: Priced) -> KitError | None:
    """What forbids a new request for this clip, if anything does."""
    if _is_unconfirmed(job) and job["state"] == "done":
        return Unconfirmed("Its paid clip is gone from the store. Restore it, or run `kit release` to buy another.")
    if _is_unconfirmed(job):
        cause = job.get("detail") or "Unless a run is still at it, one ended while the request was being sent."
        return Unconfirmed(f"{cause} {RELEASE}")
    if job.get("state") == "refused" and job["refusals"] > model.filter_retries:
        return Refused(f"{job['detail']} (attempts: {job['refusals']})")
    if _is_given_up(job):
        return KitError(f"{job['detail']} It failed {job['failures']} times. {RELEASE}")
    return None


def failure(store: Store, key: str, model: Priced, recorded: KitError | None) -> KitError | None:
    """Why a clip is not there, if it was ever asked for, with what that has cost so far."""
    job = read_job(store, key)
    hindrance = _hindrance(job, model)
    if not (error := hindrance or recorded or (Missing("its job is not collected yet") if has_id(job) else None)):
        return None
    error.paid, error.is_final = {key: job.get("usd", 0.0)}, bool(hindrance) and not has_id(job)
    return error


def left_to_pay(session: Session, key: str, model: Priced) -> float:
    job = read_job(session.store, key) if model.is_paid else {}
    reserved = session.ledger.costs.get(job["ticket"], 0) if job.get("state") == "ready" else 0
    return 0 if has_id(job) else max(model.clip_usd - reserved, 0)


def release(store: Store, key: str) -> bool:
    """Allow a request that is unconfirmed, stuck or given up to be sent again, unless a live run is at it."""
    with suppress(Timeout), FileLock(store.path("locks", key, ".lock"), timeout=0):
        job = read_job(store, key)
        is_stuck = job.get("state") == "accepted" and job.get("stuck")
        if (_is_unconfirmed(job) or is_stuck or _is_given_up(job)) and not store.file("clips", key):
            ask_once_more = has_id(job) or bool(job.get("ask_once_more"))
            _write_job(store, key, job | {"state": "released", "failures": 0, "ask_once_more": ask_once_more})
            store.path("failures", key).unlink(missing_ok=True)
            return True
    return False


class _NotYet(Exception):
    """Leaves `atomic` with no file."""


class _BrokenDownload(KitError):
    pass


class Purchase:
    """Call `make` with the key's lock held."""

    def __init__(self, session: Session, model: Priced, key: str, target: Path) -> None:
        self.session, self.model, self.key, self.target = session, model, key, target
        self.limiter, self.client = session.rate_limiter(model), session.load(model)
        self.job = read_job(session.store, key)
        self.slot = ExitStack()  # this job's place among those that the service has at once
        self.facts: dict[str, Any] = {}  # to record about the clip

    def make(self, request: Request, record: Callable[[], None]) -> dict[str, Any]:
        """`record` writes what is known of the clip before it is bought."""
        most, given = self.model.max_prompt_bytes, len(request.prompt.encode())
        if most and given > most:
            raise KitError(
                f"The prompt for {request.item.id} has {given:,} bytes, and {self.model.name} takes {most:,}. "
                "Shorten it. Nothing was sent."
            )
        if not self.target.parent.exists():
            record()
        with deferred_signals(self.session.interrupted):
            if self.job.get("ask_once_more"):
                with suppress(Exception):  # it was released because this failed, so a failure is no news
                    self._download(self.client)
            while not self.target.exists():
                if not has_id(self.job) and (problem := _hindrance(self.job, self.model)):
                    raise problem
                with ExitStack() as stack, self.slot:
                    if not has_id(self.job):
                        stack.enter_context(self.limiter.new_job(self.model))
                    self.slot.enter_context(self.limiter.slots)
                    self._run_job(request)
        return self.facts

    def _note(self, state: str, **facts: Any) -> None:
        self.job |= {"state": state, **facts}
        _write_job(self.session.store, self.key, self.job)

    def _run_job(self, request: Request) -> None:
        began, is_new = time.monotonic(), not has_id(self.job)
        try:
            if is_new:
                self._send(request)
            if isinstance(self.client, JobBackend):
                self._collect(self.client)
        except Stopped:
            raise
        except Exception as error:
            self.limiter.job_failed(self.model, error)
            if not isinstance(error, Refused | JobFailed):
                raise
            was_charged = self.job["state"] != "ready"
            if isinstance(error, Refused):
                self._note("refused", detail=describe(error), refusals=self.job.get("refusals", 0) + 1)
                return
            self._note("failed", detail=describe(error), failures=self.job.get("failures", 0) + was_charged)
            raise
        self.limiter.job_delivered(self.model)
        if is_new:
            self.facts["seconds"] = round(time.monotonic() - began, 3)

    def _send(self, request: Request) -> None:
        self.limiter.check_open(self.model)
        send = self.client.prepare(request)
        if self.job.get("state") != "ready":
            earlier = self.job.get("usd", 0)  # an earlier ticket stays charged: the provider may have billed it
            self._note("ready", ticket=uuid.uuid4().hex, earlier_usd=earlier, usd=earlier, detail="", stuck=False)
        ledger, ticket, usd = self.session.ledger, self.job["ticket"], self.model.clip_usd
        if usd:
            ledger.reserve(ticket, usd, self.target.name)

        def attempt() -> None:
            self.limiter.check_open(self.model)
            self._note("sending", usd=self.job["earlier_usd"] + usd, ledger=ledger.name)
            try:
                if not isinstance(self.client, JobBackend):
                    with atomic(self.target) as scratch:
                        send(scratch)
                        Clip(scratch).check()
                    self._note("done")
                    return
                if (job := send()) in ("", "None", None):
                    raise ValueError("the reply held no job id")
            except Exception as error:
                if classify(error) in (*NOT_SENT, "account", "unknown-name", "rejected"):
                    self._note("ready", usd=self.job["earlier_usd"])
                raise
            self._note("accepted", id=job, ask_once_more=False)

        try:
            self.limiter.send(self.model, attempt, NOT_SENT)
        except Refused, JobFailed:
            raise
        except Exception as error:
            if self.job["state"] == "ready":
                ledger.settle(ticket, 0, self.target.name)
                raise ended(describe(error)) if classify(error) == "rejected" else error from None
            # Where only the disk failed, this message is the one copy of the job's id.
            detail = f"Job {self.job['id']} was accepted. " if self.job["state"] == "accepted" else ""
            detail += describe(error)
            try:
                self._note(self.job["state"], detail=detail)
            finally:
                raise Unconfirmed(f"{detail} {RELEASE}") from None

    def _collect(self, service: JobBackend) -> None:
        try:
            self._wait_for_clip(service)
        except Refused, JobFailed, Stopped:
            raise
        except Exception as error:
            if isinstance(error, JobGone) or classify(error) == "unknown-name":
                detail = f"The service does not know job {self.job['id']}. {describe(error)}"
                if not self.model.is_paid:  # the user's own server forgets its jobs when it restarts
                    raise JobFailed(detail) from None
                self._note("gone", detail=detail)
                raise Unconfirmed(f"{detail} {RELEASE}") from None
            # A download that arrives broken is most often mended by the next run, so it is stuck the second time.
            stuck = not isinstance(error, _BrokenDownload) or bool(self.job.get("detail"))
            self._note(self.job["state"], stuck=stuck, detail=describe(error))
            advice = f"The next run asks for job {self.job['id']} again. To give it up and buy another, `kit release`."
            raise KitError(f"{describe(error)} {advice}") from error

    def _wait_for_clip(self, service: JobBackend) -> None:
        began, broken = time.monotonic(), 0
        # While the service delivers other clips, this job may only be waiting for its turn.
        while (waited := time.monotonic() - max(began, self.limiter.delivered_at)) < self.model.deadline_s:
            try:
                self._download(service)
                return
            except _BrokenDownload:
                broken += 1
                if broken == ATTEMPTS:
                    raise
            except _NotYet:
                if self.job["state"] == "gone":
                    self._note("accepted", detail="")
                if waited > 2 * NOTICE_EVERY_S:
                    minutes = f"{waited / 60:.0f} of at most {self.model.deadline_s / 60:.0f} minutes"
                    self.limiter.explain_wait(f"{self.model.name} has been at job {self.job['id']} for {minutes}.")
            self.limiter.pause(self.model.poll_s)
        raise KitError(f"Job {self.job['id']} was still running after {self.model.deadline_s:g} s.")

    def _download(self, service: JobBackend) -> None:
        with atomic(self.target) as scratch:
            facts = self.limiter.retry(self.model, lambda: service.collect(self.job["id"], scratch), PASSING)
            if facts is None:
                raise _NotYet
            self.slot.close()  # the service is done with it
            try:
                Clip(scratch).check()
            except KitError as error:
                raise _BrokenDownload(f"The download of job {self.job['id']} is no whole video. {error}") from None
        self.facts |= facts
