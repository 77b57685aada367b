"""The columns of the results table. docs/results.md describes them."""

UNREAD = "unread"  # as `shown` or `read_by`
PHYSICS_IQ = ["spatial_iou", "spatiotemporal_iou", "weighted_spatial_iou", "mse"]
TAKE_2 = [f"take2_{name}" for name in PHYSICS_IQ]
AUDITOR = ["semantic_alignment", "reference_consistency", "physical_validity"]
ALIGNMENT = ["start_s", "pace", "crop"]
_NUMBERS_OF_VERDICTS = [
    *("has_audio", "right", "likeness_only", "completeness", "rubric", "success", "progress", "efficiency"),
    *(*AUDITOR, *ALIGNMENT, *PHYSICS_IQ, *TAKE_2, "physics_iq_verified"),
]
_OF_VERDICTS = ["cause", "said", "shown", "read_by", *_NUMBERS_OF_VERDICTS]
COLUMNS = [
    *("track", "model", "setting", "kind", "variant", "item", "repeat", "domain", "subdomain", "group"),
    *("method", "judge", "status", "score", "cause", "answer", "said", "shown", "clip", "clip_hash", "seed"),
    *("cost_usd", "generation_s", "detail", "question", "choices", "options", "transcript", "read_by", "reason"),
    *("duration", "task", "level", "look", "skills", "scene", "twin", *_NUMBERS_OF_VERDICTS),
    *("display_name", "series", "step", "rewrites_prompt", "rewritten_prompt", "description_source"),
    *("condition", "prompt", "gold", "image", "gold_image", "clip_fps", "verdict", "violations"),
]
PATHS = ("clip", "condition", "prompt", "verdict", "image", "gold_image")  # `gold` holds one too, with a start and end
RESERVED = {*COLUMNS, "expected", "score_again"} - set(_OF_VERDICTS)  # a user's judge may not return these
NUMERIC = (
    dict.fromkeys(  # name: dtype
        ["repeat", "score", "cost_usd", "generation_s", "options", "step", "rewrites_prompt", "clip_fps"], "float64"
    )
    | dict.fromkeys(_NUMBERS_OF_VERDICTS, "float64")
    | {"seed": "Int64"}
)
