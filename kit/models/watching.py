"""How much of a video a VLM gets, and the frames for VLMs that take no video file."""

from PIL import Image

from kit.media.frames import probe, sample_frames
from kit.media.images import encode
from kit.models.base import VLM, Picture, TimedFrames, Video

FRAME_SIZE = (768, 768)


def rate_and_length(video: Video, model: VLM) -> tuple[float, float]:
    """Frames a second, lowered to the model's limit, and seconds."""
    span = video.span
    seconds = max(min(probe(span.video).duration, span.end or float("inf")) - span.start, 1e-3)
    return min(video.fps, model.max_frames / seconds), seconds


def frame_count(video: Video, model: VLM) -> int:
    fps, seconds = rate_and_length(video, model)
    return min(max(round(fps * seconds), 2), model.max_frames)


def timed_frames(video: Video, count: int) -> TimedFrames:
    span = video.span
    frames = sample_frames(span.video, count, FRAME_SIZE, span.start, span.end)
    distinct = dict(zip(map(float, frames.times), frames.pixels, strict=True))  # a short clip repeats frames
    return TimedFrames(
        tuple(Picture(encode(Image.fromarray(pixels), "JPEG")) for pixels in distinct.values()),
        tuple(round(time - span.start, 3) for time in distinct),
    )
