"""The third step: what a clip says."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from kit.clips import Answer, Clip
from kit.common.files import anchored
from kit.errors import KitError
from kit.media.images import IMAGE_SUFFIXES
from kit.models.base import Cost
from kit.models.speech import Transcript, check_model, transcribe_all
from kit.session import Session, Stored
from kit.store import keys

TRANSCRIPT_COST = Cost(lane="gpu")


def transcribe(
    clip: Clip | Answer | str | Path,
    model: str = "large-v2",
    *,
    language: str | None = None,
    session: Session | None = None,
) -> Transcript:
    """The speech in a clip, as `.text`. It is empty if nobody speaks.

    Parameters
    ----------
    clip
        A clip, or the path of a video or sound file. A baseline's answer is its own transcript.
    model
        A Whisper size, or a folder that holds a Whisper model in the Hugging Face layout.
    language
        A code such as "en". By default Whisper detects it.
    session
        With one, the transcript is stored and made only once.
    """
    if isinstance(clip, Answer):
        return Transcript(clip.text)
    if not isinstance(clip, Clip | str | Path):
        raise KitError(f"Only a clip or a path can be transcribed, not {type(clip).__name__}. See kit.generate.")
    check_model(model)
    if not (path := _with_sound(clip)):
        return Transcript("")
    if not session:
        return _raised(next(transcribe_all([path], model, language)))
    key = keys.transcript(path, model, language, session.store)

    def listen() -> None:
        session.store.put("transcripts", key, {"text": _raised(next(transcribe_all([path], model, language))).text})

    return session.once(key, lambda: find_transcript(path, model, language, session).result, listen)


def find_transcript(clip: Clip | Path, model: str, language: str | None, session: Session) -> Stored[Transcript]:
    if not (path := _with_sound(clip)):
        return Stored("", Transcript(""))
    record = session.store.get("transcripts", key := keys.transcript(path, model, language, session.store))
    return session.find(key, Transcript(record["text"]) if record else None)


def _with_sound(clip: Clip | str | Path) -> Path | None:
    path = clip.path if isinstance(clip, Clip) else anchored(clip, resolves=False)
    if not path or path.suffix.lower() in IMAGE_SUFFIXES:
        return None
    is_folder = not clip.is_file if isinstance(clip, Clip) else path.is_dir()
    return None if is_folder else path


def transcribe_together(paths: Sequence[Path], model: str, language: str | None, session: Session) -> None:
    """Store several clips' transcripts. Whisper is much quicker on a batch."""
    results: Iterator[Transcript | KitError] = transcribe_all(paths, model, language)
    for path, result in zip(paths, results, strict=True):
        key = keys.transcript(path, model, language, session.store)
        if isinstance(result, KitError):
            session.record_failure(key, result)
        else:
            session.store.put("transcripts", key, {"text": result.text})


def _raised(result: Transcript | KitError) -> Transcript:
    if isinstance(result, KitError):
        raise result
    return result
