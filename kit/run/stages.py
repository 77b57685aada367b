"""The five stages, for one step each. They may run in this process or on a Ray worker."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from errno import EDQUOT, ENOSPC
from functools import lru_cache
from pathlib import Path

from PIL import Image

from kit import flatten, judges, models, speech
from kit.errors import KitError, Missing, Stopped
from kit.files import atomic, digest, safe_name, write
from kit.items import CANVAS, Event, Question
from kit.judges.evidence import Evidence, picture
from kit.media.frames import probe
from kit.media.images import encode, letterbox, read_image
from kit.models.base import Model, Request, Video
from kit.models.faults import describe
from kit.run import edits
from kit.run.asking import Asker
from kit.run.cases import Case
from kit.run.jobs import Purchase, check_output
from kit.run.stored import Absent, Stage, Step
from kit.run.workshop import Workshop

DESCRIBE_FPS = 4


@dataclass(frozen=True)
class Outcome:
    tried: bool = True  # False while an earlier stage has no result
    notice: str = ""  # a problem that the results table cannot show


def perform(shop: Workshop, steps: Sequence[Step]) -> list[Outcome]:
    """Do steps of one stage. A failure is recorded for its item, and the others go on."""
    keys = [_key_to_make(shop, step) for step in steps]
    heard = speech.transcribe_all(
        [
            shop.stored.clip(step.case)
            for step, key in zip(steps, keys, strict=True)
            if key and step.stage == "transcribe"
        ],
        shop.study.settings.whisper,
    )

    def transcribe(shop: Workshop, step: Step, key: str) -> None:
        if isinstance(transcript := next(heard), KitError):
            raise transcript
        shop.store.put("transcripts", key, {"text": transcript.text})

    makers: dict[Stage, Callable[[Workshop, Step, str], None]] = {
        "flatten": _flatten, "describe": _describe, "generate": _generate, "transcribe": transcribe, "judge": _judge,
    }  # fmt: skip
    return [
        _attempt(shop, makers[step.stage], step, key) if key else Outcome(key is not None)
        for step, key in zip(steps, keys, strict=True)
    ]


def _key_to_make(shop: Workshop, step: Step) -> str | None:
    """Empty if the step is done or cannot be done; None if it waits for an earlier stage."""
    try:
        shop.stored.find(step)
    except Absent as absent:
        return absent.key if absent.stage == step.stage else None
    except KitError:
        pass  # the results table meets the same error and shows it
    return ""


def _attempt(shop: Workshop, make: Callable[[Workshop, Step, str], None], step: Step, key: str) -> Outcome:
    try:
        make(shop, step, key)
    except Stopped as stop:
        return Outcome(notice=str(stop))
    except Missing:
        return Outcome(tried=False)
    except Exception as error:
        failure = {
            "status": error.status if isinstance(error, KitError) else "error",
            "detail": describe(error),
        }
        halting = "The run stopped, as the disk is full." if _disk_is_full(error) else ""
        try:
            shop.store.put("failures", key, failure)
        except KitError as unwritable:
            halting = f"{step.case.item.id}: {failure['detail']}\n{unwritable}"
        if halting:
            shop.halt.set()  # work that cannot be stored must not be paid for
        return Outcome(notice=halting)
    return Outcome()


def _disk_is_full(error: BaseException | None) -> bool:
    return error is not None and (getattr(error, "errno", None) in (ENOSPC, EDQUOT) or _disk_is_full(error.__context__))


@lru_cache(maxsize=32)
def _grid(video: Path, _content: str, decoder: str) -> Image.Image:
    return flatten.frame_grid(video, decoder)


def _flatten(shop: Workshop, step: Step, key: str) -> None:
    item, settings = step.case.item, shop.study.settings
    if step.case.model.setting == "blank":
        image = Image.new("RGB", CANVAS, "gray")
    elif item.image:
        image = letterbox(read_image(item.image), CANVAS)
    elif isinstance(item, Question):
        assert item.video
        image = flatten.add_question(
            _grid(item.video, shop.store.hash(item.video), settings.decoder), item.question, item.options
        )
    else:
        assert isinstance(item, Event) and item.before
        if settings.prediction_input == "strip":
            image = flatten.flatten_motion(item.before.video, item.before.end, decoder=settings.decoder)
        else:
            image = flatten.still_before(item.before.video, item.before.end)
    write(shop.store.path("conditions", key, "") / f"{step.case.name}.png", encode(image))


def _describe(shop: Workshop, step: Step, key: str) -> None:
    item, ask = step.case.item, Asker(shop, shop.study.describer)
    assert isinstance(item, Event)
    seen = Video(item.before, DESCRIBE_FPS) if item.before else picture(shop.stored.condition(step.case))
    with shop.lock(key):  # two runs must end with one description, or they would buy two clips
        if not shop.store.get("descriptions", key):
            text = ask.text([seen, shop.study.prompts["describe"]])
            shop.store.put("descriptions", key, {"text": text, "calls": ask.calls})


def request_for(shop: Workshop, case: Case) -> Request:
    condition = shop.stored.condition(case)
    read_image(condition)  # a damaged picture must not be paid for
    seed = int(digest([shop.stored.condition_recipe(case), case.repeat]), 16) % 2**31
    return Request(
        condition,
        "" if case.model.backend == "control" else shop.stored.prompt(case),
        seed,
        case.item,
        case.other,
    )


def clip_path(shop: Workshop, case: Case, key: str) -> Path:
    suffix = ".png" if case.model.output == "image" else ".mp4"
    return shop.store.path("clips", key, "") / f"{safe_name(case.model.name.replace('/', '-'))}_{case.name}{suffix}"


def _generate(shop: Workshop, step: Step, key: str) -> None:
    case = step.case
    request, target = request_for(shop, case), clip_path(shop, case, key)
    if models.lane(case.model) == "service":
        edits.remember(shop, case, shop.stored.clip_recipe(case))
        Purchase(shop, case.model, key, target).make(request)
        return
    with shop.lock(key):
        if not shop.store.file("clips", key):
            generator = shop.load(case.model)
            with atomic(target) as scratch:
                with shop.turn(case.model):
                    generator.generate(request, scratch)
                if case.model.backend != "control":
                    check_output(scratch)


def _judge(shop: Workshop, step: Step, key: str) -> None:
    case, judge, stored = step.case, step.judge, shop.stored
    assert judge
    ask = Asker(shop, judge.model, step.take)
    condition = stored.condition(case) if stored.sees_condition(case) else Path()
    clip = condition if case.model.output == "text" else stored.clip(case)
    description = stored.description(case) if judge.model else ""
    evidence = Evidence(
        case.item,
        clip,
        condition,
        judge,
        shop.study.prompts,
        ask,
        stored.transcript(case),
        description,
        case.model.output == "image",
    )
    method = judges.METHODS[case.track, judge.method]
    if case.given and not method.checks_clip:
        check_output(clip)  # half a copy must not be scored as a short clip
    record = asdict(judges.judge(method, evidence))
    if case.model.output == "video":
        record["columns"]["has_audio"] = float(probe(clip).has_audio)
    if stored.verdict_key(case, judge, step.take) != key:
        raise KitError(f"{clip} changed while it was judged. Run again.")
    shop.store.put("verdicts", key, record | {"calls": ask.calls})


def check(shop: Workshop, model: Model) -> str:
    """Why the model cannot run where this is called, or "" if it can."""
    try:
        models.backend(model).check(model)
    except KitError as error:
        return f"{model.name}: {str(error).removeprefix(model.name).lstrip()}"
    return ""
