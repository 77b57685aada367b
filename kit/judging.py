"""The last step: a clip gets its verdict."""

from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from kit.clips import Answer, Clip
from kit.common.files import anchored, file_version
from kit.conditions import Condition, make_condition
from kit.errors import KitError, Unreadable
from kit.items import Item
from kit.judges import blind
from kit.judges.context import Context, Judge, make_judge
from kit.media.images import read_image
from kit.models.speech import Transcript
from kit.services.asking import Asker
from kit.session import Session
from kit.store import keys
from kit.tracks.perception import Question
from kit.transcription import transcribe
from kit.variants import Variant
from kit.verdicts import Verdict, pass_mark

_checked: dict[object, str] = {}  # what `check_item` found without a session


def judge(
    clip: Clip | Answer | str | Path,
    item: Item,
    method: Any = "paper",
    model: Any = None,
    *,
    transcript: Transcript | str | None = None,
    condition: Condition | None = None,
    session: Session | None = None,
    whisper: str = "large-v2",
    take: int = 0,
    **settings: Any,
) -> Verdict:
    """Score a clip against its item.

    Parameters
    ----------
    clip
        A `Clip`, or the path of one. A baseline's `Answer` is read by code, whatever the method.
    item
        From `make_item` or `load_items`.
    method
        "paper", or one of the track's own: "blind", "motion", "outcome" or "rules". Your own judge is a function
        `(clip, item)` that returns a number or a `Verdict`, or its name as "module:function". One of a study's
        judges stands for its method, model and settings.
    model
        The VLM that `paper` or `blind` asks: a catalog name or a study's entry. Each method has a default.
    transcript
        From `transcribe`. A method that needs one and has none transcribes the clip with `whisper`.
    condition
        What the clip was made from, if it did not come from `generate` and that was not the default.
    session
        Holds the store and the budget. Paid calls are always stored. Other work is stored only if there is a
        session and the clip is a file.
    take
        Above 0, the judge is asked afresh. The audit uses this to count verdicts that flip.
    **settings
        `fps`; for procedure's `paper`, `sampling`, `batching`, `rubric` and `completeness`; for `motion`, `physics_iq`.
    """
    if not isinstance(item, Item):
        raise KitError(f"A clip is judged against an item, not a {type(item).__name__}. See kit.make_item.")
    if not isinstance(method, Judge):
        method = make_judge({"method": method, "model": model, **settings}, item.track, anchored("."))
    if isinstance(clip, Answer):
        verdict = _read_answer(clip, item, method, session or Session())
    else:
        clip = clip if isinstance(clip, Clip) else Clip(clip)
        if not condition and clip.condition and clip.condition.item == item:
            condition = clip.condition
        if not method.method_in(item.track).hears:
            transcript = ""
        elif transcript is None:
            transcript = transcribe(clip, whisper, session=session)
        text = transcript.text if isinstance(transcript, Transcript) else transcript
        verdict = _judge_clip(clip, item, method, text, condition, session, take)
    failed = verdict.score < pass_mark(item.track) and not verdict.columns.get("likeness_only")
    cause = (verdict.columns.get("cause") or "low score") if failed else ""
    return replace(verdict, item=item, columns={**verdict.columns, "cause": cause})


def check_item(item: Item, judge: Judge, session: Session | None = None) -> None:
    """Raise KitError if this method cannot read the item. The outcome is kept, in the store if there is a session."""
    method = judge.method_in(item.track)
    if not method.checks_items:
        return
    if session:
        store, key = session.store, keys.check(item, judge.method, method.version, session.store)
        if not (record := store.get("checks", key)):
            store.put("checks", key, record := {"problem": _why_unreadable(item, judge)})
        problem = record["problem"]
    else:
        name = repr(item), judge.method, *(file_version(file) for file in item.files() if file.exists())
        problem = _checked[name] if name in _checked else _checked.setdefault(name, _why_unreadable(item, judge))
    if problem:
        raise Unreadable(problem)


def _why_unreadable(item: Item, judge: Judge) -> str:
    """Unless the item's own gold passes and its frozen input fails, no verdict on it could be trusted."""
    module, passes = import_module(judge.method_in(item.track).module), pass_mark(item.track)
    context = Context(judge, Variant(), lambda: make_condition(item))
    try:
        module.check_item(item)
    except KitError as error:
        return str(error)
    if not (item.image and (gold := item.gold_to_check())):
        return ""
    lead = f"`{judge.method}` cannot read {item.id}, and gives it no score:"
    try:
        if (verdict := module.judge(Clip(gold), item, context)).score < passes:
            return f"{lead} its own solution, {gold.name}, does not pass. {verdict.reason}"
        if module.judge(Clip([read_image(item.image)] * 2, 2), item, context).score >= passes:
            return f"{lead} a clip that only holds its input passes."
    except KitError as error:
        return f"{lead} {error}"
    return ""


def _judge_clip(
    clip: Clip,
    item: Item,
    judge: Judge,
    transcript: str,
    condition: Condition | None,
    session: Session | None,
    take: int,
) -> Verdict:
    method = judge.method_in(item.track)
    module, variant = import_module(method.module), condition.variant if condition else Variant()
    description = getattr(item, "description", "") or (condition.description if condition else "")
    is_hosted = bool(judge.model and judge.model.lane == "service")
    is_stored = not judge.callable and (is_hosted or bool(session and clip.path))
    if judge.model:
        session = session or Session()

    def make() -> Verdict:
        check_item(item, judge, session)
        if not (method.checks_clip or clip.record):  # a clip that the kit made was checked before it was stored
            clip.check()  # half a copy must not be scored as a short clip
        asker = Asker(session, judge.model, take, is_stored) if session and judge.model else None
        context = Context(judge, variant, lambda: condition or make_condition(item), asker, transcript, description)
        verdict: Verdict = module.judge(clip, item, context)
        columns = dict(verdict.columns) if clip.is_image else {**verdict.columns, "has_audio": float(clip.has_audio)}
        return replace(verdict, columns=columns, calls=asker.calls if asker else ())

    if not (is_stored and session):
        verdict = make()
    else:
        store = session.store

        def key_now() -> str:
            return keys.verdict(
                store,
                item,
                judge,
                version=method.version,
                prompts=[variant.prompt(name) for name in method.prompts],
                clip=clip.path or clip.video,
                fps=clip.given_fps,
                transcript=transcript,
                description=description,
                picture=condition.departure(store) if condition and method.sees_condition else {},
                take=take,
            )

        def make_and_store() -> None:
            record = make().record()
            if key_now() != key:
                raise KitError(f"{clip.path} or its judge changed while it was judged. Run again.")
            store.put("verdicts", key, record)

        key = key_now()
        record = session.once("judge", key, lambda: store.get("verdicts", key), make_and_store)
        verdict = Verdict.from_record(record, store.path("verdicts", key))
    return module.revise(verdict, item, transcript) if hasattr(module, "revise") else verdict


def _read_answer(answer: Answer, item: Item, judge: Judge, session: Session) -> Verdict:
    """By rules, or else by the judge's model. If that cannot be asked now, the reply stays unread until it can."""
    assert isinstance(item, Question)
    columns, calls = blind.read_by_rules(answer.text, item), list(answer.calls)
    if not columns["said"] and answer.was_cut_off:
        raise KitError(f"It was cut off before it answered. Raise its `max_tokens`. It wrote: {answer.text[:500]!r}")
    if not columns["said"] and (model := judge.model) and model.writes_json:
        store = session.store
        key = keys.reading(answer.text, item.options, model, store)

        def ask() -> None:
            asker = Asker(session, model)
            read = blind.read_said(answer.text, item, Context(judge, Variant(), lambda: make_condition(item), asker))
            store.put("verdicts", key, {"columns": read, "calls": asker.calls})

        with suppress(KitError):
            record = session.once("judge", key, lambda: store.get("verdicts", key), ask)
            columns, calls = record["columns"], calls + record["calls"]
    columns["cause"] = "chose a wrong option" if columns["said"] else "gave no answer"
    return Verdict(float(columns["said"] == item.answer), answer.text, columns, calls=calls, file=answer.path)
