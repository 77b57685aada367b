"""Cutting a puzzle's piece, box and target out of its picture, from a point on each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from kit.common.opencv import cv2
from kit.judges.vision import colours
from kit.judges.vision.masks import Array, equal, grown, square, without
from kit.judges.vision.pieces import Piece, Point

UNUSUAL = 22  # of 255: a colour this far from all of the background's belongs to a thing
MISS = 0.015  # of the picture's long side: how far beside its thing a typed point may lie


@dataclass(frozen=True, eq=False)
class Thing:
    piece: Piece
    shape: Array  # a mask
    is_plain: bool  # of one colour, and not a sprite

    @property
    def with_edge(self) -> Array:
        return grown(self.shape, 2 + int(0.03 * min(cv2.boundingRect(self.shape)[2:])))


def around(point: Array, reach: int = 1) -> tuple[slice, slice]:
    x, y = point.astype(int)
    return np.s_[max(0, y - reach) : y + reach + 1, max(0, x - reach) : x + reach + 1]


def colour_at(picture: Array, point: Array) -> Array:
    return np.asarray(np.median(picture[around(point)].reshape(-1, 3), axis=0))


def find_things(
    picture: Array, scale: float, points: Mapping[str, Point], floor: Array | Sequence[Point], cell: float | None
) -> dict[str, Thing]:
    """By name; a point on bare floor or on a wall has none. `cell` is the side of each one's box, if that is known."""
    rows, columns = np.ogrid[: picture.shape[0], : picture.shape[1]]
    places = np.multiply(list(points.values()), scale)
    distances = np.array([np.hypot(columns + 0.5 - x, rows + 0.5 - y) for x, y in places])
    (unlike_background, unlike_floor), things = _unusual(picture, distances.min(axis=0), floor, scale), {}
    for index, (name, point) in enumerate(points.items()):
        own, inside = equal(distances.argmin(axis=0).astype(np.uint8), index), places[index]  # things may touch
        if cell:
            own[np.maximum(abs(columns + 0.5 - inside[0]), abs(rows + 0.5 - inside[1])) > cell * scale / 2] = 0
        within = cell * scale / 2 if cell else MISS * max(own.shape)
        shape = _nearest_body(own & unlike_background, distances[index], within)
        # A thing may have the walls' colours too. One that has run into a wall is no longer centred on its point.
        whole = _nearest_body(own & (unlike_background | unlike_floor), distances[index], within)
        if whole is not None and (isinstance(floor, np.ndarray) or _is_one_thing(whole, shape, inside)):
            shape = whole
        if cell and (shape is None or cv2.countNonZero(shape) < 0.12 * (cell * scale) ** 2):  # it is faint
            shape = own & (distances[index] < 0.45 * cell * scale).view(np.uint8) * 255
        if shape is not None and not shape[around(inside)].all():
            inside = np.array(cv2.minMaxLoc(cv2.distanceTransform(shape, cv2.DIST_L2, 3))[3], float)
        patch = _patch_at(picture, inside)
        if patch is not None and _is_plain(picture, patch, patch if shape is None else shape):
            things[name] = Thing(_measured(name, picture, patch, scale), patch, is_plain=True)
        elif shape is not None:
            shape = cv2.fillConvexPoly(shape, cv2.convexHull(cv2.findNonZero(shape)), (255,))
            found = _measured(name, picture, shape, scale)
            side = cell or max(found.size)
            sprite = replace(found, start=point if cell else found.start, size=(side, side))
            things[name] = Thing(sprite, shape, is_plain=False)
    return things


def _unusual(picture: Array, distance: Array, floor: Array | Sequence[Point], scale: float) -> tuple[Array, Array]:
    """Masks of the colours that the background lacks, and of what lies on the floor and is unlike it.

    The background is the half of the picture that is furthest from any thing.
    """

    def unlike(sample: Array, rarest: float) -> Array:
        counts = np.bincount(codes[sample], minlength=2**15).reshape(32, 32, 32)
        is_common = ndimage.uniform_filter(counts.astype(np.float32), 3) * 27 >= rarest * counts.sum()
        gaps = 8 * ndimage.distance_transform_edt(~(is_common & (counts > 0)))
        return np.asarray(gaps.ravel()[codes] > UNUSUAL).view(np.uint8) * 255

    codes = colours.codes(picture)
    if isinstance(floor, np.ndarray):
        bare: Array = (floor > 0) & (distance > np.median(distance[floor > 0]))
        on_floor: Array = unlike(bare, 0.01) & floor
    else:
        bare = np.zeros(codes.shape, bool)
        for at in np.multiply(floor, scale):
            bare[around(at, int(min(0.3 * distance[around(at)].min(), MISS * max(codes.shape))))] = True
        on_floor = cv2.morphologyEx(unlike(bare, 0.01), cv2.MORPH_OPEN, square(5))
        bare &= distance > MISS * max(codes.shape)
    return unlike(bare | (distance > np.median(distance)), 0.001), on_floor


def _nearest_body(mask: Array, distance: Array, within: float) -> Array | None:
    """With its holes filled, and with any loose part that lies close beside it."""
    mask = cv2.morphologyEx(_filled(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, square(3))), cv2.MORPH_OPEN, square(3))
    parts: Array = cv2.connectedComponents(mask)[1]
    near = np.unique(parts[(distance <= within) & (mask > 0)])
    if not len(near):
        return None
    body = equal(parts, int(near[np.bincount(parts.ravel())[near].argmax()]))
    beside = grown(body, 0.15 * max(cv2.boundingRect(body)[2:]))
    body = np.isin(parts, parts[(beside & mask) > 0]).view(np.uint8) * 255
    return body if _has_a_things_size(body) else None


def _is_one_thing(whole: Array, part: Array | None, point: Array) -> bool:
    left, top, width, height = cv2.boundingRect(whole)
    is_centred = abs(point - (left + width / 2, top + height / 2)).max() < 0.15 * max(width, height)
    is_about_as_large = part is None or max(width, height) < 3 * max(cv2.boundingRect(part)[2:])
    return bool(is_centred and is_about_as_large and _is_solid(whole))


def _is_solid(shape: Array) -> bool:
    return cv2.countNonZero(shape) > 0.6 * cv2.contourArea(cv2.convexHull(cv2.findNonZero(shape)))


def _filled(mask: Array) -> Array:
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(np.zeros_like(mask), outlines, -1, (255,), cv2.FILLED)


def _has_a_things_size(shape: Array) -> bool:
    width, height = cv2.boundingRect(shape)[2:]
    return min(width, height) >= 4 and width * height <= 0.2 * shape.size


def _patch_at(picture: Array, at: Array) -> Array | None:
    """The patch of one colour at a point, whatever its shading."""
    alike = colours.labelled(picture, colours.labels([colour_at(picture, at)], picture))
    alike[around(at)] = 1
    outlines = cv2.findContours(alike, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    around_it = [each for each in outlines if cv2.pointPolygonTest(each, at.astype(int).tolist(), False) >= 0]
    patch = cv2.drawContours(np.zeros_like(alike), [min(around_it, key=cv2.contourArea)], -1, (255,), cv2.FILLED)
    return patch if _has_a_things_size(patch) else None


def _is_plain(picture: Array, patch: Array, shape: Array) -> bool:
    """Whether the patch has a hue and is the whole thing, and no texture elsewhere is speckled with its colour."""
    area, colour = cv2.countNonZero(patch), np.median(picture[patch > 0], axis=0)
    rest = cv2.countNonZero(without(shape & grown(patch, 0.3 * area**0.5 + 2), grown(patch, 2)))
    core = cv2.erode(patch, square(3))
    is_flat = (abs(picture[(core if core.any() else patch) > 0] - colour).max(axis=1) < 30).mean() > 0.7
    alike = grown(colours.labelled(picture, colours.labels([colour], picture)), 0)
    specks = without(alike, grown(cv2.morphologyEx(alike, cv2.MORPH_OPEN, square(4)), 2))
    return bool(
        np.ptp(colour) > 40
        and is_flat
        and _is_solid(patch)
        and rest < 0.2 * area
        and cv2.countNonZero(specks) < 0.3 * area
    )


def _measured(name: str, picture: Array, shape: Array, scale: float) -> Piece:
    left, top, width, height = np.divide(cv2.boundingRect(shape), scale).tolist()
    red, green, blue = np.median(picture[shape > 0], axis=0).tolist()
    area = cv2.countNonZero(shape) / scale**2
    return Piece(name, (left + width / 2, top + height / 2), (width, height), area, (red, green, blue))
