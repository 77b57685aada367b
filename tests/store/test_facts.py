import random
import time

from kit.common.files import file_hash, file_version
from kit.store import Store


def settled(path, content):
    path.write_bytes(content)
    time.sleep(0.05)  # a file that was only just written is never remembered
    return path


def test_a_hash_is_remembered_until_its_file_changes(tmp_path):
    file, measured = settled(tmp_path / "a", b"one"), []

    def measure(path):
        measured.append(path)
        return file_hash(path)

    first, again = (Store(tmp_path / "store").facts.get(file, "hash", measure) for _ in range(2))
    assert (first, len(measured)) == (again, 1)
    settled(file, b"two")
    assert Store(tmp_path / "store").facts.get(file, "hash", measure) == file_hash(file) != first


def test_no_torn_or_zeroed_line_gives_a_wrong_hash(tmp_path):
    file, rng = settled(tmp_path / "a", b"one"), random.Random(0)
    Store(tmp_path / "store").hash(file)
    (shelf,) = (tmp_path / "store" / "facts").iterdir()
    line = shelf.read_bytes()
    other = b"\n" + b"f" * 20 + b" " + b"e" * 20 + b";"
    for cut in range(len(line)):
        for rest in (b"", other, other[-rng.randint(1, 19) :] if cut < 22 else b"\0" * (len(line) - cut - 1) + b";"):
            shelf.write_bytes(line[:cut] + rest)
            assert Store(tmp_path / "store").hash(file) == file_hash(file)


def test_a_disk_that_counts_whole_seconds_gives_no_stale_hash(tmp_path, monkeypatch):
    second = time.time_ns() // 10**9 * 10**9  # in which both writes fall
    monkeypatch.setattr(
        "kit.store.facts.file_version", lambda path: file_version(path)._replace(modified_ns=second, changed_ns=second)
    )
    store = Store(tmp_path / "store")
    for content in (b"one", b"two"):
        file = settled(tmp_path / "a", content)
        assert store.hash(file) == file_hash(file)


def test_a_noted_hash_spares_the_read_and_lapses_when_the_file_changes(tmp_path):
    (file := tmp_path / "a").write_bytes(b"one")
    Store(tmp_path / "store").facts.note(file, "sha256", "a" * 20)
    time.sleep(0.05)
    assert Store(tmp_path / "store").hash(file) == "a" * 20
    assert Store(tmp_path / "store").hash(settled(file, b"two")) == file_hash(file)


def test_a_look_at_a_study_leaves_no_stale_hash_behind(tmp_path):
    file, store = settled(tmp_path / "a", b"one"), Store(tmp_path / "store")
    with store.at_one_look():
        first = store.hash(file)
        settled(file, b"two")
        assert store.hash(file) == first
    assert store.hash(file) == file_hash(file) != first
