"""The user's own judge: `judge(clip, item)` returns a number from 0 to 1, or a Verdict."""

from numbers import Real
from typing import Any

from kit.clips import Clip
from kit.errors import KitError
from kit.items import Item
from kit.judges.context import Context
from kit.models import user_code
from kit.store.columns import NUMERIC, RESERVED
from kit.verdicts import Verdict


def judge(clip: Clip, item: Item, context: Context) -> Verdict:
    settings = context.settings
    function = settings.callable or user_code.load(settings.method, settings.folder, settings.weights)
    try:
        given = function(clip, item)
    except (Exception, SystemExit) as error:
        raise KitError(user_code.located_error(error)) from None
    try:
        verdict = given if isinstance(given, Verdict) else Verdict(given)
    except KitError as error:
        raise KitError(f"{settings.method} must return a number or a kit.Verdict. {error}") from None
    columns = {str(name): _cell(settings.method, name, value) for name, value in verdict.columns.items()}
    return Verdict(verdict.score, str(verdict.reason), columns, verdict.violations)


def _cell(method: str, name: str, value: Any) -> float | str | None:
    if name in RESERVED:
        raise KitError(f"{method} returns a column called {name!r}, which the results table fills itself. Rename it.")
    value = value.item() if getattr(value, "ndim", None) == 0 else value  # numpy or torch
    if not isinstance(value, Real | str | None):
        raise KitError(f"{method} returns a {type(value).__name__} in the column {name!r}. Give a number or text.")
    if name in NUMERIC and isinstance(value, str):
        raise KitError(f"{method} returns text in the column {name!r}, which holds numbers in the results. Rename it.")
    return float(value) if isinstance(value, Real) else value
