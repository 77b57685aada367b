"""The table of tracks. A track is one file here: its item, its condition, its methods, its columns and its controls."""

from kit.errors import KitError, unknown
from kit.tracks import perception, prediction, procedure
from kit.tracks.base import Track

TRACKS: dict[str, Track] = {
    "perception": perception.TRACK,
    "prediction": prediction.TRACK,
    "procedure": procedure.TRACK,
}


def track_name(written: object) -> str:
    if (name := str(written).strip().lower()) not in TRACKS:
        raise KitError(unknown("track", written, TRACKS))
    return name
