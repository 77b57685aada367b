"""Opening a media file safely, so that every failure is a KitError that names the file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

from kit.errors import KitError

# FFmpeg picks a format by content. Playlists and concat scripts, which open other files, are left out.
FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,ivf,gif,apng,yuv4mpegpipe,wav,flac,mp3,aac,aiff"
VIDEO_SUFFIXES = (
    ".mp4",
    ".mov",
    ".webm",
    ".mkv",
    ".m4v",
    ".avi",
    ".gif",
    ".mpeg",
    ".mpg",
    ".ts",
    ".mts",
    ".flv",
    ".wmv",
)
MAX_PIXELS = 8192 * 8192


def unreadable(path: Path, cause: str) -> KitError:
    return KitError(f"Cannot read {path}: {cause}. Download it again, or export it as an H.264 MP4.")


@contextmanager
def opened(path: Path, *, probes: bool = True) -> Iterator[InputContainer]:
    """The file's container. FFmpeg's errors inside the block become KitErrors too.

    FFmpeg `probes` a file by decoding its first frames.
    """
    try:
        if not path.is_file():  # reading a pipe or a device could wait for ever
            raise KitError(f"Cannot read {path}: there is no such file. Check the path.")
        _check_length(path)
        try:
            container = av.open(
                f"file:{path}",
                container_options={"format_whitelist": FORMATS, "protocol_whitelist": "file"},
                options={"max_pixels": str(MAX_PIXELS)} if probes else {"skip_frame": "all"},
            )
        except av.FFmpegError as error:
            raise unreadable(path, "it is not a video or sound file, or it is damaged") from error
        with container:
            yield container
    except av.FFmpegError as error:
        raise unreadable(path, f"it is damaged ({error.strerror})") from error


def _check_length(path: Path) -> None:
    """FFmpeg reads a cut-off file as a shorter video, which would silently move every sampled frame."""
    try:
        length = path.stat().st_size
        with path.open("rb") as file:
            declared = _declared_length(file)
    except OSError as error:
        raise KitError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    if length == 0:
        raise unreadable(path, "it is empty")
    if length < declared:
        raise unreadable(path, f"it is cut off, with {length:,} of at least {declared:,} bytes")


def _declared_length(file: BinaryIO) -> int:
    """The length that an MP4, Matroska or AVI file's headers promise; 0 where they do not say."""
    head = file.read(128)
    if head[:4] == b"RIFF" and head[8:12] == b"AVI ":
        size = int.from_bytes(head[4:8], "little")
        return size + 8 if size < 0xFFFFFFFF else 0
    if segment := re.match(rb"\x1a\x45\xdf\xa3.*?\x18\x53\x80\x67\x01(.{7})", head, re.DOTALL):
        return 0 if segment[1] == b"\xff" * 7 else segment.end() + int.from_bytes(segment[1])
    position = declared = 0
    while head[4:8].isalnum():  # MP4 boxes; what a camera appends after them is not counted
        size = int.from_bytes(head[:4])
        size = int.from_bytes(head[8:16]) if size == 1 else size
        if not 8 <= size < 2**48:
            break
        position += size
        if head[4:8] in (b"moov", b"moof", b"mdat"):
            declared = position
        if position > file.seek(0, 2):
            break
        file.seek(position)
        head = file.read(16)
    return declared
