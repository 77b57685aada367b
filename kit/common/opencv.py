"""OpenCV, loaded on first use: a plan, a report or a run with everything stored does without its 15 MB."""

from typing import TYPE_CHECKING

__all__ = ["cv2"]


class _OnFirstUse:
    def __getattr__(self, name: str) -> object:
        import cv2  # under the import lock, which a LazyLoader would not hold while OpenCV replaces its own module

        return vars(self).setdefault(name, getattr(cv2, name))


if TYPE_CHECKING:
    import cv2
else:
    cv2 = _OnFirstUse()
