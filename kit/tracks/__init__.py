"""The table of tracks. A track is one file here: its item, its condition, its methods, its columns and its controls."""

from collections.abc import Iterable

from kit.errors import KitError, unknown
from kit.items import Item
from kit.tracks import perception, prediction, procedure
from kit.tracks.base import Track

TRACKS: dict[str, Track] = {
    "perception": perception.TRACK,
    "prediction": prediction.TRACK,
    "procedure": procedure.TRACK,
}
ROUTE_NOT_JUDGED = {name for track in TRACKS.values() for name, each in track.methods.items() if not each.judges_route}


def track_name(written: object) -> str:
    if (name := str(written).strip().lower()) not in TRACKS:
        raise KitError(unknown("track", written, TRACKS))
    return name


def unheeded(settings: Iterable[str], items: Iterable[Item]) -> list[str]:
    """Of a variant's settings, those that shape none of these items' pictures."""
    tracks = {item.track for item in items if not item.image or getattr(item, "before", None)}  # the kit draws these
    heeded = {name for track in tracks for name in TRACKS[track].variant_settings}
    own = {name for track in TRACKS.values() for name in track.variant_settings}
    return [name for name in settings if name in own - heeded - {"prediction_input"}]  # which a whole study may set
