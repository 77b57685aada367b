"""Whole runs against a fake service, beside a serial judge and beside the least that waiting allows."""

import multiprocessing
import os
import shutil
import uuid
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import kit
from kit.runner import running
from tests.fake_service import FakeService, agreeable
from tests.lab import FLASH, Lab

from .common import Row, footage, timed

CALL_S, JOB_S, JOBS_AT_ONCE = 1, 4, 8


def answer(form, prompt):
    """Comments differ, or the store would answer every clip's merge call with the first one's reply."""
    reply = agreeable(form, prompt)
    if form == "WindowReply":
        reply["evaluations"][0]["comment"] = uuid.uuid4().hex
    return reply


def serve(clip, pipe):
    fake = FakeService(clip.read_bytes())
    fake.latency, fake.job_seconds, fake.answer = CALL_S, JOB_S, answer
    pipe.send(fake.environment())
    while pipe.recv():
        pipe.send({route: len(calls) for route, calls in fake.calls.items()})


@contextmanager
def served(clip):
    """A lab, and a function that counts the service's calls. The service has a process of its own."""
    import_module("kit.models.gemini")  # timed for neither side
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(clip, theirs), daemon=True)
    server.start()
    with TemporaryDirectory() as folder, patch.dict(os.environ, ours.recv()):
        yield Lab(Path(folder)), lambda: ours.send(True) or ours.recv()
    server.kill()


def judging(count, concurrency, lab, clip):
    """A study whose pictures are drawn, and whose clips wait in a folder."""
    suites, judge = {"procedure": {"path": "builtin", "count": count}}, FLASH | {"concurrency": concurrency}
    lab.write(suites=suites, models=["control/frozen"], judges={"procedure": {"model": judge}}, budget_usd=1000)
    (lab.folder / "clips").mkdir()
    for case in lab.opened().cases:
        shutil.copy(clip, lab.folder / "clips" / f"{case.item.id}.mp4")
    opened = lab.write(models=[{"name": "saved", "folder": "clips"}]).opened()
    running.work(opened, opened.cases, only_conditions=True)
    return opened


def one_by_one(cases, session):
    return [kit.judge(case.file, case.item, case.judge, session=session) for case in cases]


def rows():
    clip = footage(seconds=5)
    with served(clip) as (lab, counts):
        judging(100, 16, lab, clip)
        ours_s, results = timed(lab.run)
        calls, scored = counts()["read"], results.score.count()
    with served(clip) as (lab, counts):
        serial = judging(10, 2, lab, clip)
        peer_s, _ = timed(one_by_one, serial.ready(serial.cases), serial.session)
        same = calls == 10 * counts()["read"]
    peer, note = "one clip at a time, two windows at once", f"{calls} calls, 16 at once; the peer is 10 clips × 10"
    yield Row("100 clips of 5 s through VGI-Bench's judge", ours_s, peer, 10 * peer_s, 10, note, same and scored == 100)

    with served(clip) as (lab, counts):
        lines = [f"e{n},{clip},{clip},Scene {n}." for n in range(200)]
        (lab.folder / "events.csv").write_text("\n".join(["id,input_video,gold_video,description", *lines]))
        model = {"name": "gemini-omni", "poll_s": 0.25, "concurrency": JOBS_AT_ONCE}
        lab.write(suites={"prediction": "events.csv"}, models=[model], judges={"prediction": {"model": FLASH}})
        ours_s, results = timed(lab.write(budget_usd=1000).run)
        bought, scored = counts()["submit"], results.score.count()
    least, note = 200 * JOB_S / JOBS_AT_ONCE + CALL_S, f"jobs of {JOB_S} s, {JOBS_AT_ONCE} at once; {bought} bought"
    yield Row(
        "generating and judging 200 items", ours_s, "waiting alone", least, 1 / 1.15, note, bought == scored == 200
    )
