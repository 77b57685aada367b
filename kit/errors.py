"""Every refusal. A subclass's `status` is what its item gets in the results table."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from types import MappingProxyType

API_KEYS_IN_USE: set[str] = set()
_SECRET_NAME = re.compile(r"(?i)(KEY|TOKEN|SECRET|PASSWORD)S?(?![a-z])(?!.*_(PATH|FILE|DIR|ENV|NAME)$)")
_CREDENTIALS = [
    re.compile(r"(://)[^/\s@]+(?=@)"),
    re.compile(r"(?i)([?&][\w.-]*(?:key|token|secret|sig|signature|credential|password)=)[^&\s'\"]+"),
    re.compile(r"(\b(?:Bearer|Basic|Key) )(?=[\w.:=+/~-]*[\d=])[\w.:=+/~-]{12,}"),
    re.compile(
        r"(?i)((?:api[_-]?key|authorization|token|secret|password)['\"]?\s*[:=]\s*b?['\"]?)(?!Bearer|Basic)[\w.:=+/~-]{12,}"
    ),
]


class KitError(Exception):
    """Says what is wrong, where, and what to do."""

    status = "error"
    paid: Mapping[str, float] = MappingProxyType({})  # dollars spent on the failed work, by call or clip
    is_final = False  # trying again would not help, or needs `kit release`

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback through the kit."""
        return [f"KitError: {self}"]


class Refused(KitError):
    """A provider's filter declined to generate or to judge."""

    status, is_final = "refused", True


class Missing(KitError):
    """There is nothing to judge yet."""

    status = "missing"


class Unreadable(KitError):
    """A method cannot read an item, so it gives none of its clips a score."""

    status, is_final = "unreadable", True


class Stopped(Missing):
    """Work was not sent: the budget ran out, the service is stopped, or the run was interrupted."""


class Unconfirmed(KitError):
    """A paid request may have arrived, but its job id never came back."""

    status, is_final = "unconfirmed", True


class JobFailed(KitError):
    """A service ended a job without a clip, so there is nothing left to collect."""


class JobGone(KitError):
    """A service does not know a job that it accepted: the job expired, or belongs to another account."""


class UnusableReply(KitError):
    """A VLM's reply is empty, cut off, or does not fit its schema."""


def refuse(heading: str, problems: Sequence[str], most: int = 50) -> None:
    """Raise all problems at once, so that a user fixes a file in one go."""
    if problems:
        rest = [f"and {len(problems) - most} more"] if len(problems) > most else []
        raise KitError("\n  ".join([heading, *problems[:most], *rest]))


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    known = list(known)
    if near := get_close_matches(str(name), known, 1):
        return f"unknown {what} {name!r}. Did you mean {near[0]!r}?"
    return f"unknown {what} {name!r}. Choose from: {', '.join(known)}."


def secrets() -> set[str]:
    """The API keys that the kit has read, and any that a user's function might read."""
    named = (value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name))
    return API_KEYS_IN_USE | {value for value in named if len(value) >= 8}


def describe(error: BaseException) -> str:
    """The error's text, without any API key: services echo them, and this goes into files."""
    text = str(error) if isinstance(error, KitError) else f"{type(error).__name__}: {error}"
    if type(error).__name__ == "HTTPStatusError":  # httpx leaves out the service's own words
        text = f"HTTP {error.response.status_code}: {error.response.text}"  # type: ignore[attr-defined]
    for secret in sorted(secrets(), key=len, reverse=True):
        text = text.replace(secret, "<key>")
    for form in _CREDENTIALS:
        text = form.sub(r"\1<key>", text)
    return text[:2000]
