"""Buying a clip exactly once. The clip's job.json is written before each step that could lose money.

ready → sending → accepted (with the job's id) → the clip lies beside it
A request that was turned away goes back to `ready`. `failed`, `refused` and `released` may start again with a
new ticket. `sending` and `gone`, found by a later run, are `unconfirmed` until `kit release`.
"""

import json
import time
import uuid
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kit import models
from kit.errors import JobFailed, JobGone, KitError, Missing, Refused, Unconfirmed
from kit.files import atomic, write
from kit.media.frames import check_whole
from kit.media.images import read_image
from kit.models.base import Model, Request, Service
from kit.models.faults import classify, describe, ended
from kit.run.cases import Case
from kit.run.gate import ATTEMPTS, NOT_SENT, PASSING
from kit.run.stored import RELEASE, Absent, Stored
from kit.run.workshop import Workshop


def check_output(path: Path) -> None:
    (read_image if path.suffix == ".png" else check_whole)(path)


class Purchase:
    def __init__(self, shop: Workshop, model: Model, key: str, target: Path) -> None:
        self.shop, self.model, self.key, self.target = shop, model, key, target
        self.gate, self.client = shop.gate(model), shop.load(model)
        self.job: dict[str, Any] = {}
        self.slot = ExitStack()  # this job's place among those that the service has at once

    def note(self, state: str, **facts: Any) -> None:
        self.job |= {"state": state, **facts}
        write(self.shop.stored.job_path(self.key), json.dumps(self.job, indent=1), durable=True)

    def make(self, request: Request) -> None:
        stored = self.shop.stored
        with self.shop.lock(self.key), self.slot:
            self.slot.enter_context(self.gate.slots)
            while not stored.store.file("clips", self.key):
                self.job = stored.job(self.key)
                # A job that is gone is asked for again, in case the last run used the wrong account.
                has_id = self.job.get("state") in ("accepted", "gone")
                if not has_id and (obstacle := stored.obstacle(Absent("generate", self.key), self.model)):
                    raise obstacle
                try:
                    if not has_id:
                        self._send(request)
                    if isinstance(self.client, Service):
                        self._collect(self.client)
                except Refused as error:
                    self.note("refused", detail=describe(error), refusals=self.job.get("refusals", 0) + 1)
                except JobFailed as error:
                    self.note("failed", detail=describe(error))
                    raise

    def _send(self, request: Request) -> None:
        self.gate.check_open(self.model)
        if self.job.get("state") != "ready":
            earlier = self.job.get("usd", 0)  # an earlier ticket stays charged: the provider may have billed it
            self.note("ready", ticket=uuid.uuid4().hex, earlier_usd=earlier, usd=earlier, detail="")
        ticket, usd = self.job["ticket"], self.model.clip_usd
        if usd:
            self.shop.ledger.reserve(ticket, usd, self.target.name)

        def attempt() -> None:
            self.gate.check_open(self.model)
            self.note("sending", usd=self.job["earlier_usd"] + usd)
            try:
                if not isinstance(self.client, Service):
                    with atomic(self.target) as scratch:
                        self.client.generate(request, scratch)
                        check_output(scratch)
                    self.note("done")
                    return
                if not (job := self.client.submit(request)):
                    raise ValueError("the reply held no job id")
            except Exception as error:
                if classify(error) in (*NOT_SENT, "account", "unknown-name", "rejected"):
                    self.note("ready", usd=self.job["earlier_usd"])
                raise
            self.note("accepted", id=job)

        try:
            self.gate.send(self.model, attempt, NOT_SENT)
        except (Refused, JobFailed):
            raise
        except Exception as error:
            if self.job["state"] == "ready":
                self.shop.ledger.settle(ticket, 0, self.target.name)
                raise ended(describe(error)) if classify(error) == "rejected" else error from None
            # Where only the disk failed, this message is the one copy of the job's id.
            detail = f"Job {self.job['id']} was accepted. " if self.job["state"] == "accepted" else ""
            detail += describe(error)
            try:
                self.note(self.job["state"], detail=detail)
            finally:
                raise Unconfirmed(f"{detail} {RELEASE}") from None

    def _collect(self, service: Service) -> None:
        job, deadline, broken = self.job["id"], time.monotonic() + self.model.deadline_s, 0
        while time.monotonic() < deadline:
            try:
                with atomic(self.target) as scratch:
                    if not self.gate.retry(self.model, lambda: service.collect(job, scratch), PASSING):
                        if self.job["state"] == "gone":
                            self.note("accepted", detail="")
                        raise _Running
                    self.slot.close()  # the service is done with it
                    try:
                        check_output(scratch)
                    except KitError as error:
                        if (broken := broken + 1) < ATTEMPTS:
                            raise _Running from None
                        raise KitError(
                            f"The download of job {job} is no whole video; the next run fetches it again. {error}"
                        ) from None
                return
            except _Running:
                self.gate.pause(self.model.poll_s)
            except Exception as error:
                if isinstance(error, JobGone) or classify(error) == "unknown-name":
                    self.note("gone", detail=f"The service does not know job {job}. {describe(error)}")
                    raise Unconfirmed(self.job["detail"]) from None
                raise
        raise KitError(f"Job {job} was still running after {self.model.deadline_s:g} s. The next run collects it.")


class _Running(Exception):
    """Leaves `atomic` with no file."""


def release(stored: Stored, cases: Iterable[Case]) -> int:
    """Allow unconfirmed requests to be sent again, except any that a live run is sending right now."""
    released = 0
    for case in cases:
        if models.lane(case.model) != "service" or case.model.output == "text":
            continue
        with suppress(Missing, Timeout):
            key = stored.clip_key(case)
            with FileLock(stored.store.path("locks", key, ".lock"), timeout=0):
                job = stored.job(key)
                if job.get("state") in ("sending", "gone") and not stored.store.file("clips", key):
                    write(stored.job_path(key), json.dumps(job | {"state": "released"}, indent=1), durable=True)
                    stored.store.path("failures", key).unlink(missing_ok=True)
                    released += 1
    return released
