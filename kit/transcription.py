"""The third step: what a clip says."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from kit.clips import Answer, Clip
from kit.errors import KitError
from kit.models.speech import Transcript, transcribe_all
from kit.session import Session
from kit.store import keys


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
    path = clip.path if isinstance(clip, Clip) else Path(clip)
    if not path or path.is_dir() or path.suffix.lower() in (".webp", ".png"):  # pictures have no sound
        return Transcript("")
    if not session:
        return _raised(next(transcribe_all([path], model, language)))
    store = session.store
    key = keys.transcript(path, model, language, store)

    def listen() -> None:
        store.put("transcripts", key, {"text": _raised(next(transcribe_all([path], model, language))).text})

    return Transcript(session.once("transcribe", key, lambda: store.get("transcripts", key), listen)["text"])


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
