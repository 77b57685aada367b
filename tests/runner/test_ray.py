"""A real two-node cluster on loopback."""

import os
import threading
import time

import pytest

from kit import KitError
from kit.runner.executors import OnRay
from tests.lab import OMNI, Lab

CODE = """
import os, pathlib, time, numpy
def make(image, prompt, seed):
    with pathlib.Path(__file__).with_name("calls.txt").open("a") as log:
        print(os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES"), os.environ.get("OMP_NUM_THREADS"), file=log)
    time.sleep(0.3)
    return [numpy.roll(numpy.asarray(image.reduce(8)), 3 * n + seed % 5, axis=1) for n in range(12)]
"""


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # makes Ray use the loopback address
    from ray.cluster_utils import Cluster

    cluster = Cluster(
        initialize_head=True,
        head_node_args={"num_cpus": 0, "include_dashboard": False, "object_store_memory": 10**8},
    )
    cluster.workers = [cluster.add_node(num_cpus=2, num_gpus=1, object_store_memory=10**8) for _ in range(2)]
    yield cluster
    cluster.shutdown()


def test_a_killed_node_changes_no_result(cluster, service, tmp_path):
    alone, spread = Lab(tmp_path / "alone"), Lab(tmp_path / "spread")
    for lab in (alone, spread):
        lab.events(12, models=[{"name": "mine", "function": "own:make"}, OMNI], repeats=2)
        (lab.folder / "own.py").write_text(CODE)
    expected = alone.run()
    service.jobs.clear()
    log, finished = spread.folder / "calls.txt", {}

    def kill_a_node():
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline and not (
            log.exists() and len({line.split()[0] for line in log.read_text().splitlines()[:-2]}) == 2
        ):
            time.sleep(0.02)
        finished.update({clip: clip.stat().st_mtime_ns for clip in spread.outputs.rglob("mine_*.mp4")})
        cluster.workers[0].kill_all_processes(check_alive=False, allow_graceful=False)

    killer = threading.Thread(target=kill_a_node)
    killer.start()
    results = spread.run(ray=cluster.address)
    killer.join()

    assert set(results.status) == {"scored"}
    varying = ["clip", "condition", "generation_s"]  # a shared file is named after whichever item came first
    assert results.drop(columns=varying).equals(expected.drop(columns=varying))
    assert 0 < len(finished) < 24
    assert finished == {clip: clip.stat().st_mtime_ns for clip in finished}
    calls = [line.split() for line in log.read_text().splitlines()]
    assert len(calls) in (24, 25)  # the killed node's clip in progress is made again
    assert {(device, threads) for _, device, threads in calls} == {("0", "2")}
    assert str(os.getpid()) not in {pid for pid, _, _ in calls}
    assert len(service.jobs) == 24

    with pytest.raises(KitError, match=r"cannot see .*elsewhere\.mp4"):
        OnRay(spread.opened().session, cluster.address, [tmp_path / "elsewhere.mp4"])
