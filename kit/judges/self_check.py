"""A keyless method scores an item only if it passes that item's own gold, and fails its frozen input."""

from kit.clips import Clip
from kit.common.files import file_version
from kit.conditions import Condition
from kit.errors import Unreadable
from kit.items import Item
from kit.judges.context import Context, Judge
from kit.media.images import read_image
from kit.session import Session, Stored
from kit.store import keys
from kit.variants import Variant
from kit.verdicts import pass_mark

_problems: dict[object, str] = {}  # what was found without a session


def is_checked(item: Item, judge: Judge) -> bool:
    """The tests cover the built-in items."""
    return judge.method_in(item.track).checks_items and not item.is_built_in


def find_check(item: Item, judge: Judge, session: Session) -> Stored[str]:
    """Why the method cannot read the item, which is "" if it can."""
    key = keys.check(item, judge.method, judge.method_in(item.track).version, session.store)
    record = session.store.get("checks", key)
    return session.find(key, record["problem"] if record else None)


def check_item(item: Item, judge: Judge, session: Session | None = None) -> None:
    """Raise Unreadable if the method cannot read the item. The outcome is kept, in the store if there is a session."""
    if not is_checked(item, judge):
        return
    if session:
        key = find_check(item, judge, session).key
        problem = session.once(
            key,
            lambda: find_check(item, judge, session).result,
            lambda: session.store.put("checks", key, {"problem": _problem(item, judge)}),
        )
    else:
        name = repr(item), judge.method, *(file_version(file) for file in item.files() if file.exists())
        problem = _problems[name] if name in _problems else _problems.setdefault(name, _problem(item, judge))
    if problem:
        raise Unreadable(problem)


def _problem(item: Item, judge: Judge) -> str:
    code, context = judge.method_in(item.track).code, Context(judge, Condition.of(item, Variant()))
    try:
        code.check_item(item)
    except Unreadable as error:
        return str(error)
    if not (item.image and (gold := item.gold_to_check())):
        return ""
    lead = f"`{judge.method}` cannot read {item.id}, and gives it no score:"
    if (verdict := code.judge(Clip(gold), item, context)).score < pass_mark(item.track):
        return f"{lead} its own solution, {gold.name}, does not pass. {verdict.reason}"
    if code.judge(Clip([read_image(item.image)] * 2, 2), item, context).score >= pass_mark(item.track):
        return f"{lead} a clip that only holds its input passes."
    return ""
