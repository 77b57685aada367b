"""Every refusal. A subclass's `status` is what its item gets in the results table."""

from collections.abc import Sequence


class KitError(Exception):
    """Says what is wrong, where, and what to do."""

    status = "error"


class Refused(KitError):
    """A provider's filter declined to generate or to judge."""

    status = "refused"


class Missing(KitError):
    """There is nothing to judge yet."""

    status = "missing"


class Stopped(Missing):
    """Work was not sent: the budget ran out, the service is stopped, or the run was interrupted."""


class Unconfirmed(KitError):
    """A paid request may have arrived, but its job id never came back."""

    status = "unconfirmed"


class JobFailed(KitError):
    """A service ended a job without a clip, so there is nothing left to collect."""


class JobGone(KitError):
    """A service does not know a job that it accepted: the job expired, or belongs to another account."""


def refuse(heading: str, problems: Sequence[str], most: int = 50) -> None:
    """Raise all problems at once, so that a user fixes a file in one go."""
    if problems:
        rest = [f"and {len(problems) - most} more"] if len(problems) > most else []
        raise KitError("\n  ".join([heading, *problems[:most], *rest]))
