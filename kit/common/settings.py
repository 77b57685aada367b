"""Reading settings as people write them, in a study file or as a helper's arguments."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from kit.common.files import typed_path
from kit.errors import KitError, unknown


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


def mapping(written: Any, place: str) -> dict[str, Any]:
    """With names in lower case, and without those that were left empty."""
    if not isinstance(written, dict):
        raise KitError(f"{place} should be a mapping of `key: value`, not {written!r}.")
    return {str(name).lower(): value for name, value in written.items() if value is not None}


def validate[Shape: Settings](shape: type[Shape], written: Any, place: str) -> Shape:
    try:
        return shape.model_validate(mapping(written, place))
    except ValidationError as error:
        problems = [
            unknown("key", problem["loc"][-1], shape.model_fields)
            if problem["type"] == "extra_forbidden"
            else f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
            for problem in error.errors()
        ]
        raise KitError("\n  ".join([f"in {place},", *problems])) from None


def located(base: Path, written: str | Path) -> str:
    return str((base / typed_path(str(written))).resolve())


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise KitError(f"`{name}` should be a whole number from {least}, not {value!r}.")
    return int(value)
