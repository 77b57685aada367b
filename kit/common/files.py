"""Finding files, and writing them whole or not at all, under names that are safe everywhere."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from kit.errors import KitError

spelled = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def digest(recipe: Any) -> str:
    return hashlib.sha256(spelled(recipe).encode()).hexdigest()[:20]


class Version(NamedTuple):
    """Differs once a file has changed."""

    size: int
    modified_ns: int
    changed_ns: int  # catches `cp -p`, which keeps the two above
    inode: int  # catches a replacement within the clock's tick


def file_version(path: Path) -> Version:
    try:
        status = path.stat()
    except PermissionError as error:
        raise KitError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    except OSError, ValueError:
        raise KitError(f"Cannot read {path}: there is no such file. Check the path.") from None
    return Version(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def files_below(path: Path) -> dict[str, Path]:
    """A file, or all that a folder holds but hidden files and Python's caches, by their relative names."""
    if not path.is_dir():
        return {"": path} if path.is_file() else {}
    below = (Path(folder, name) for folder, _, names in os.walk(path, followlinks=True) for name in names)
    files = {file.relative_to(path).as_posix(): file for file in below if file.is_file()}
    return {name: files[name] for name in sorted(files) if "/." not in f"/{name}" and "__pycache__" not in name}


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def content_hash(path: Path, of_file: Callable[[Path], str] = file_hash) -> str:
    """Of a file's content, or of everything in a folder."""
    return digest({name: of_file(file) for name, file in files_below(path).items()}) if path.is_dir() else of_file(path)


def relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path, start)).as_posix() if path.drive == start.drive else path.as_posix()


def safe_name(text: str) -> str:
    """The text itself where it is a portable file name; else its safe part and a hash, so names stay apart."""
    plain = re.sub(r"[^A-Za-z0-9_.-]+|^\.|\.$", "_", text)[:80]
    reserved = re.match(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", plain, re.IGNORECASE)  # on Windows
    return plain if plain == text and text and not reserved else f"{plain.replace('.', '_')}-{digest(text)[:6]}"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno is None or isinstance(error, ConnectionError | FileNotFoundError):
            raise  # the block's own trouble, not the disk's
        raise KitError(
            f"Cannot write {path}: {error.strerror}. Free some space or fix the folder's permissions, "
            "then run again; nothing stored is lost."
        ) from error


def write(path: Path, content: str | bytes, *, durable: bool = False) -> None:
    """`durable` waits for the disk, for records of money that must outlive a power cut."""
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise KitError(f"{path}, line {line}: not UTF-8. Save it as UTF-8 (in Excel, 'CSV UTF-8').") from None
    except OSError as error:
        raise KitError(f"Cannot read {path}: {error.strerror}.") from None


def typed_path(text: str) -> Path:
    """As written in a study or a manifest, on any system."""
    return Path(os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111 (Path's raises on a name like ~a.mp4)


def anchored(path: str | Path, resolves: bool = True) -> Path:
    """Jupyter starts a notebook in notebooks/, yet its paths should mean what they mean one folder up."""
    if not isinstance(path, str | os.PathLike):
        raise KitError(f"A path is needed here, not a {type(path).__name__}.")
    path = path if isinstance(path, Path) else Path(path)
    if not path.is_absolute():  # asked first, as it is much quicker than `expanduser`
        here, path = Path.cwd(), path.expanduser()
        is_above = here.name == "notebooks" and path.parts[:1] != ("..",)
        path = (
            here.parent / path
            if is_above and ((here.parent / path).exists() or not (here / path).exists())
            else here / path
        )
    return path.resolve() if resolves else path


def template(name: str) -> Path:
    """The shipped `notebooks` or `params`: inside an installed kit, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "templates" / name if (package / "templates").is_dir() else package.parent / name
