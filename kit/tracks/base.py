"""What a track declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from types import ModuleType

from kit.items import Item
from kit.tracks.cells import Cells
from kit.tracks.controls import Script

PRO, FLASH = "gemini-3.1-pro-preview", "gemini-3-flash-preview"


@dataclass(frozen=True)
class Method:
    """A way of judging. Its module has `judge(clip, item, context) -> Verdict`, and may have two more functions:

    `check_item(item)` raises Unreadable for an item that the method cannot score.
    `revise(verdict, item, transcript)` adds what code can derive from a stored verdict, which costs nothing.
    """

    module: str
    version: int = 1  # part of a verdict's key: raise it when the method's logic changes
    takes_model: bool = False
    default_model: str = ""  # empty where it can do without one
    needs_json: bool = False  # its model must be large enough to fill in a form
    prompts: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # of the judge's, those that it heeds
    hears: bool = False  # it needs the transcript
    sees_condition: bool = False
    needs_last_frame: bool = False  # it compares pixels, so the generator must start from the scene itself
    checks_clip: bool = False  # it notices a damaged clip itself, which saves a decode
    checks_items: bool = False  # it has `check_item`, and must judge an item's gold rightly before it scores others
    judges_route: bool = True  # else it looks only at how a clip ends, and so gives no strict success
    sends_video: bool = True  # as a file, not as frames
    calls: float = 0  # typical calls and pictures for a clip of 5 s, to estimate the cost
    pictures: float = 0

    @cached_property
    def code(self) -> ModuleType:
        return import_module(self.module)

    def is_audited_by(self, script: Script) -> bool:
        return ("route" if self.judges_route else "ending") in script.audits


@dataclass(frozen=True)
class Track:
    """`from_row` makes an item from a manifest's row. Each of `needs` is met by any one of its sets of columns."""

    from_row: Callable[[Cells], Item]
    columns: Sequence[str]  # beside those that every track has
    needs: Sequence[Sequence[str]]
    methods: Mapping[str, Method]
    controls: Mapping[str, Script] = field(default_factory=dict)
    prompts: tuple[str, ...] = ()  # those that its conditions may use
    variant_settings: tuple[str, ...] = ()  # those that its conditions heed
    kinds: tuple[str, ...] = ("video",)  # of model that take part, beside the controls

    def has_control(self, name: str, item: Item) -> bool:
        return name in self.controls and item.can_script(name)
