"""What an SDK's exception means for money: did the request arrive, and is another try worth it?"""

import re
from typing import Literal

from kit.errors import JobFailed, KitError, Refused, describe

Fault = Literal[
    "busy",  # 429: turned away, so free to send again
    "unreached",  # no connection was made, so also free
    "server",  # 5xx: it may have been acted on
    "dropped",  # sent, with no reply
    "account",  # a bad key or no credit: nothing will work
    "unknown-name",  # 404
    "rejected",  # another 4xx: this request will never work
    "other",
]
_FILTERED = re.compile(
    r"content[_ ](policy|filter)|safety|moderation|responsible ai|usage guidelines|prohibited|blocked",
    re.IGNORECASE,
)
_ACCOUNT = re.compile(
    r"API_KEY_INVALID|API key (not valid|expired)|insufficient_quota|PerDay|credits are depleted|spend(ing)? cap"
)


def ended(reason: str) -> KitError:
    """For a request that a service gave up on. Most name their filter only in words."""
    return Refused(reason) if _FILTERED.search(reason) else JobFailed(reason)


def classify(error: BaseException) -> Fault:
    candidates = [getattr(error, "status_code", None), getattr(error, "code", None)]
    candidates.append(getattr(getattr(error, "response", None), "status_code", None))
    if status := next((code for code in candidates if isinstance(code, int) and code >= 400), None):
        if status in (401, 402, 403) or (status in (400, 429) and _ACCOUNT.search(describe(error))):
            return "rejected" if status == 403 and "moderation" in describe(error) else "account"
        if status >= 500 or status in (408, 409, 499):
            return "server"
        return "busy" if status == 429 else "unknown-name" if status in (404, 410) else "rejected"
    # By name, as the SDKs use two HTTP libraries and wrap their exceptions.
    names: set[str] = set()
    cause: BaseException | None = error
    while cause:
        names |= {kind.__name__ for kind in type(cause).__mro__}
        cause = cause.__cause__
    if "RefreshError" in names:
        return "account"
    if names & {"ConnectError", "ConnectTimeout", "PoolTimeout", "GoogleAuthError"}:
        return "unreached"
    return "dropped" if names & {"RequestError", "APIConnectionError"} else "other"
