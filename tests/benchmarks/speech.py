"""A batch of 5 to 12 s clips, half with speech, beside openai-whisper's `transcribe` on the same weights."""

import re

from kit.models.speech import heard_before, load_whisper, transcribe_all

from .common import DATA, Row, footage, made, timed

MODEL = "base"
SPOKEN = {
    "speech/jfk.flac": (
        "And so my fellow Americans, ask not what your country can do for you, ask what you can do for your country"
    ),
    "speech/librivox_0880.wav": "he was not an ill disposed young man",
    "generated/ovi_kitchen_speech.mp4": "AI declares: humans obsolete now",
}
POURING = DATA / "camera" / "sound_of_water_pouring.mp4"
WORDLESS = {
    "pouring": ("-i", POURING),
    "pouring-late": ("-ss", 6, "-i", POURING),
    "silence": ("-f", "lavfi", "-i", "anullsrc"),
    "pink-noise": ("-f", "lavfi", "-i", "anoisesrc=c=pink:a=0.2:seed=1"),
    "rumble": ("-f", "lavfi", "-i", "anoisesrc=c=brown:a=0.3:seed=2"),
    "tune": (
        "-f",
        "lavfi",
        "-i",
        "aevalsrc=0.3*sin(2*PI*t*110*(2+mod(floor(3*t)\\,5)))*exp(-3*mod(3*t\\,1))",
    ),
}


def clips():
    """Each clip with the words that are spoken in it."""

    def clip(name, sound, seconds, effect="apad"):
        picture = ("-i", footage(), "-map", "0:a", "-map", "1:v", "-c:v", "copy")
        return made(f"speech-{name}.mp4", *sound, *picture, "-af", effect, "-t", seconds)

    for index, (file, text) in enumerate(SPOKEN.items()):
        yield clip(index, ("-i", DATA / file), (12, 5, 6)[index]), text
        yield (
            clip(f"{index}-quiet", ("-i", DATA / file), (12, 8, 10)[index], "adelay=800:all=1,volume=0.2,apad"),
            text,
        )
    for index, (name, sound) in enumerate(WORDLESS.items()):
        yield clip(name, sound, 10 - index), ""


def word_errors(heard, spoken):
    """Edit distance in words."""
    a, b = (re.findall(r"\w+", text.lower()) for text in (heard, spoken))
    costs = list(range(len(b) + 1))
    for i, word in enumerate(a, 1):
        previous, costs = costs, [i]
        for j, other in enumerate(b):
            costs.append(min(previous[j] + (word != other), previous[j + 1] + 1, costs[j] + 1))
    return costs[-1]


def rows():
    import torch

    paths, spoken = zip(*clips(), strict=True)
    list(transcribe_all(paths[:1], MODEL))  # loading is timed for neither side
    model = load_whisper(MODEL, None)
    heard_before.cache_clear()
    torch.manual_seed(0)  # the peer samples when it is unsure
    ours_s, ours = timed(lambda: [result.text for result in transcribe_all(paths, MODEL)])
    half = model.device.type == "cuda"
    peer_s, theirs = timed(lambda: [model.transcribe(str(path), fp16=half)["text"] for path in paths])
    errors = [sum(map(word_errors, texts, spoken, strict=True)) for texts in (ours, theirs)]
    note = f"{errors[0]} word errors against the peer's {errors[1]}, in {len(' '.join(spoken).split())} words"
    step = f"transcribing {len(paths)} clips, Whisper {MODEL}"
    yield Row(step, ours_s, "openai-whisper's `transcribe`", peer_s, 4, note, errors[0] <= errors[1])
