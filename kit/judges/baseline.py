"""An MLLM answers the question itself, in Setting A (the video) or B (the flattened image), or with no video."""

from kit.errors import KitError
from kit.items import Question, Span, lettered
from kit.judges.choice import parse_choice
from kit.judges.evidence import Evidence, fill
from kit.judges.verdict import Verdict
from kit.models.base import Part, Picture, Video

NATIVE_FPS = 2


def judge(evidence: Evidence) -> Verdict:
    item, model = evidence.item, evidence.settings.model
    assert isinstance(item, Question) and model
    parts: list[Part] = []
    if model.setting == "flattened":
        parts.append(Picture(evidence.condition.read_bytes(), "image/png"))
    elif model.setting == "native":
        if not item.video:
            raise KitError(f"Setting A needs the video of {item.id}, and the suite gives only an image.")
        parts.append(Video(Span(item.video), NATIVE_FPS, shared=True))
    template = evidence.prompts[f"baseline_{model.setting.replace('-', '_')}"]
    reply = evidence.ask.text(
        [*parts, fill(template, question=item.question, options="\n".join(lettered(item.options)))]
    )
    said = parse_choice(reply, item.options)
    if said is None and (evidence.ask.calls[-1]["output_tokens"] or 0) >= model.max_tokens:
        raise KitError(
            f"{model.name} was cut off before it answered. Raise its `max_tokens`. It wrote: {reply[:500]!r}"
        )
    return Verdict(float(said == item.answer), reply, {"said": said})
