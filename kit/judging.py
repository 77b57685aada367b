"""The last step: a clip gets its verdict."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from kit.clips import Answer, Clip
from kit.common.files import anchored
from kit.conditions import Condition
from kit.errors import KitError, Stopped
from kit.items import Item
from kit.judges import blind
from kit.judges.context import Context, Judge, make_judge
from kit.judges.self_check import check_item
from kit.models.base import VLM, Cost, Generator, Hosted
from kit.models.loading import obstacle
from kit.models.speech import Transcript
from kit.services.asking import VLMCalls, paid_for, typical_cost
from kit.session import Session, Stored
from kit.store import Store, keys
from kit.tracks.perception import Question
from kit.transcription import transcribe
from kit.variants import Variant
from kit.verdicts import Verdict, pass_mark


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
        "paper", or one of the track's own: "blind", "motion", "outcome", "rules" or "ending". Your own judge is a
        function `(clip, item)` that returns a number or a `Verdict`, or its name as "module:function". One of a
        study's judges stands for its method, model and settings, which `model` and `settings` change further.
    model
        The VLM that `paper` or `blind` asks: a catalog name or a study's entry. `paper` has a default, and `blind`
        reads by OCR without one.
    transcript
        From `transcribe`. A method that needs one and has none transcribes the clip with `whisper`.
    condition
        What the clip was made from, if it did not come from `generate` and that was not the default.
    session
        Holds the store and the budget. Paid calls are always stored. Other work is stored only if there is a
        session and the clip is a file.
    **settings
        `fps`; for procedure's `paper`, `sampling`, `batching`, `rubric` and `completeness`; for `motion`, `physics_iq`.
    """
    if not isinstance(item, Item):
        raise KitError(f"A clip is judged against an item, not a {type(item).__name__}. See kit.make_item.")
    if not isinstance(condition, Condition | None) or not isinstance(transcript, Transcript | str | None):
        raise KitError("`condition` takes what kit.make_condition returns, and `transcript` what kit.transcribe does.")
    changes = settings if model is None else settings | {"model": model}
    if not isinstance(method, Judge) or changes:
        entry = method.entry if isinstance(method, Judge) else {"method": method}
        method = make_judge(entry | changes, item.track, Path(getattr(method, "folder", "") or anchored(".")))
    if isinstance(clip, Answer):
        return _read_answer(clip, item, method, session or Session())
    clip = clip if isinstance(clip, Clip) else Clip(clip)
    if not condition and clip.condition and clip.condition.item == item:
        condition = clip.condition
    if not method.method_in(item.track).hears:
        transcript = ""
    elif transcript is None:
        transcript = transcribe(clip, whisper, session=session)
    judging = _Judging(
        clip, item, method, transcript.text if isinstance(transcript, Transcript) else transcript, condition
    )
    if method.callable or not (isinstance(method.model, Hosted) or (session and clip.path)):
        return judging.finished(judging.make(session, is_stored=False))
    return judging.once(session or Session())


def find_verdict(
    clip: Clip | Answer, item: Item, judge: Judge, transcript: str, condition: Condition, session: Session
) -> Stored[Verdict]:
    """What `judge` would return without doing any work."""
    if isinstance(clip, Answer):
        return _find_reading(clip, item, judge, session)
    judging = _Judging(clip, item, judge, transcript, condition)
    key = judging.key(session.store)
    return session.find(key, judging.stored(key, session.store))


def verdict_cost(judge: Judge, item: Item, model: Generator | VLM) -> Cost:
    """For one of this model's clips."""
    if not judge.model:
        return Cost()
    if not (isinstance(model, Generator) and model.output == "video"):
        return typical_cost(judge.model, calls=1, pictures=1)
    method = judge.method_in(item.track)
    pictures = method.pictures * model.seconds / 5 * judge.fps / 4
    if method.sends_video and not judge.model.takes_video_files:
        pictures *= 4  # a frame then costs as much as a picture
    return typical_cost(judge.model, method.calls, pictures)


@dataclass(frozen=True)
class _Judging:
    """All that one verdict rests on."""

    clip: Clip
    item: Item
    judge: Judge
    transcript: str
    condition: Condition | None

    @property
    def variant(self) -> Variant:
        return self.condition.variant if self.condition else Variant()

    @property
    def description(self) -> str:
        return getattr(self.item, "description", "") or (self.condition.description if self.condition else "")

    def key(self, store: Store) -> str:
        method, variant = self.judge.method_in(self.item.track), self.variant
        asks_for_a_tier = self.judge.model and self.judge.completeness and not self.clip.is_image
        return keys.verdict(
            store,
            self.item,
            self.judge,
            version=method.version,
            prompts=[variant.prompt(name) for name in method.prompts],
            clip=self.clip.path or self.clip.video,
            fps=self.clip.given_fps,
            transcript=self.transcript,
            description=self.description,
            picture=self.condition.departure(store) if self.condition and method.sees_condition else {},
            read_reply=variant.prompts.get("read_reply", "") if method.hears else "",
            goal=getattr(self.item, "goal_missing_from_tiers", "") if asks_for_a_tier else "",
        )

    def stored(self, key: str, store: Store) -> Verdict | None:
        record = store.get("verdicts", key)
        return self.finished(Verdict.from_record(record, store.path("verdicts", key))) if record else None

    def once(self, session: Session) -> Verdict:
        store, key = session.store, self.key(session.store)

        def make_and_store() -> None:
            record = self.make(session, is_stored=True).record()
            if self.key(store) != key:
                raise KitError(f"{self.clip.path} or its judge changed while it was judged. Run again.")
            store.put("verdicts", key, record)

        return session.once(key, lambda: self.stored(key, store), make_and_store)

    def make(self, session: Session | None, is_stored: bool) -> Verdict:
        clip, item, judge, method = self.clip, self.item, self.judge, self.judge.method_in(self.item.track)
        if not (method.checks_clip or clip.record):  # a clip that the kit made was checked before it was stored
            clip.check()  # half a copy must not be scored as a short clip
        vlm = VLMCalls(session or Session(), judge.model, judge.take, is_stored) if judge.model else None
        condition = self.condition or Condition.of(item, self.variant)
        try:
            verdict: Verdict = method.code.judge(
                clip, item, Context(judge, condition, vlm, self.transcript, self.description)
            )
        except Exception as error:
            vars(error)["paid"] = paid_for(vlm.calls if vlm else ())  # with the calls that went well
            raise
        check_item(item, judge, session)  # afterwards, as the judge may have read the gold along with the clip
        columns = dict(verdict.columns) if clip.is_image else {**verdict.columns, "has_audio": float(clip.has_audio)}
        return replace(verdict, columns=columns, calls=vlm.calls if vlm else ())

    def finished(self, verdict: Verdict) -> Verdict:
        code = self.judge.method_in(self.item.track).code
        verdict = code.revise(verdict, self.item, self.transcript) if hasattr(code, "revise") else verdict
        has_failed = verdict.score < pass_mark(self.item.track) and not verdict.columns.get("likeness_only")
        cause = (verdict.columns.get("cause") or "low score") if has_failed else ""
        clip = self.clip if verdict.ending else None
        return replace(verdict, item=self.item, clip=clip, columns={**verdict.columns, "cause": cause})


# A baseline's answer is read by rules, or else by the judge's model


def reader_for(judge: Judge, session: Session) -> VLM | None:
    """The judge's model, if it is at hand. A study of local baselines needs no key or budget for its default judge."""
    model = judge.model
    return (
        model
        if model and model.writes_json and (session.budget_usd or not model.is_paid) and not obstacle(model)
        else None
    )


def _find_reading(answer: Answer, item: Item, judge: Judge, session: Session) -> Stored[Verdict]:
    """A reply that the rules cannot read waits for the judge's model. With none at hand, it counts as unread."""
    assert isinstance(item, Question)
    key, columns, calls = "", blind.read_by_rules(answer.text, item), list(answer.calls)
    if not columns["said"] and answer.was_cut_off:
        raise KitError(f"It was cut off before it answered. Raise its `max_tokens`. It wrote: {answer.text[:500]!r}")
    if not columns["said"] and judge.model and judge.model.writes_json:
        edited = [text for name, text in answer.condition.variant.prompts.items() if name in ("evidence", "read_reply")]
        key = keys.reading(answer.text, item.options, judge.model, edited, session.store)
        record = session.store.get("verdicts", key)
        if record and not any(call["problem"] for call in record["calls"]):
            columns, calls = record["columns"], calls + record["calls"]
        elif (failure := session.find(keys.failed_reading(key), None).failure) or reader_for(judge, session):
            return Stored(key, None, failure)
    is_right = columns["said"] == item.answer
    columns["cause"] = "" if is_right else "chose a wrong option" if columns["said"] else "gave no answer"
    verdict = Verdict(is_right, answer.text, columns, calls=calls, file=answer.path, item=item)
    return Stored(key, verdict)


def _read_answer(answer: Answer, item: Item, judge: Judge, session: Session) -> Verdict:
    find = partial(_find_reading, answer, item, judge, session)

    def ask() -> None:
        assert judge.model and isinstance(item, Question)
        vlm = VLMCalls(session, judge.model)
        columns = blind.read_said(answer.text, item, Context(judge, answer.condition, vlm))
        session.store.put("verdicts", found.key, {"columns": columns, "calls": vlm.calls})

    if (found := find()).result:
        return found.result
    if found.failure and not reader_for(judge, session):
        raise found.failure
    failed = keys.failed_reading(found.key)
    try:
        return session.once(failed, lambda: find().result, ask)
    except Stopped as error:  # recorded too, or the reply would count as no answer for a colleague with no API key
        raise session.record_failure(failed, error) from None
