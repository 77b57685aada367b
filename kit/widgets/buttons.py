"""What the views share: a panel for each tab, buttons with keys, a line for messages, and work in the background."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as ui
import traitlets

from kit.common.markup import text
from kit.errors import KitError

CSS = Path(__file__).with_name("widgets.css").read_text("utf-8")
_background = ThreadPoolExecutor(1)  # one, to leave a core for the next click


def error_html(error: object) -> str:
    return f'<span class="kit-error">{text(error)}</span>'


class Message(ui.HTML):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(layout={"min_height": "22px"})  # so that a message moves no button

    def after(self, action: Callable[[], str | None]) -> None:
        """Shows what the action returns or raises. Jupyter hides a callback's exception in its log."""
        try:
            self.value = text(action() or "")
        except (KitError, OSError) as error:
            self.value = error_html(error)


@dataclass(frozen=True)
class Button:
    name: str
    action: Callable[[], str | None]
    key: str = ""
    once: bool = False  # it saves something and moves on, so a double click must count as one


class Buttons(anywidget.AnyWidget):  # type: ignore[misc]
    _esm, _css = Path(__file__).with_name("buttons.js").read_text("utf-8"), CSS
    buttons: Any = traitlets.List().tag(sync=True)
    screen = traitlets.Int().tag(sync=True)  # raise it when the view moves on

    def __init__(self, message: Message, *buttons: Button) -> None:
        super().__init__()
        self._message, self._buttons = message, {button.name: button for button in buttons}
        self.on_msg(lambda _, content, __: self.press(content["name"], content["screen"]))
        self.show()

    def show(self, disabled: Collection[str] = (), marked: Collection[str] = ()) -> None:
        self.buttons = [
            {
                "name": name,
                "key": button.key,
                "once": button.once,
                "disabled": name in disabled,
                "marked": name in marked,
            }
            for name, button in self._buttons.items()
        ]

    def press(self, name: str, screen: int | None = None) -> None:
        button = self._buttons[name]
        is_disabled = any(each["disabled"] for each in self.buttons if each["name"] == name)
        if not is_disabled and (not button.once or screen in (None, self.screen)):
            self._message.after(button.action)


def rater_field(rater: str | None, known: Iterable[str]) -> Any:
    """The login name is never offered, since two people may share a login."""
    typed = {"description": "Rater", "placeholder": "Type your name", "continuous_update": False}
    return ui.Combobox(value=str(rater or ""), options=sorted(set(known) - {""}), **typed).add_class("kit-rater")


def name_in(rater: Any) -> str:
    if not rater.value.strip():
        raise KitError("Nothing was saved. Type your name under Rater first.")
    return str(rater.value)


class Pending:
    """HTML that fills in from a thread, so that decoding a clip never holds up a click."""

    def __init__(self, **layout: str) -> None:
        self.widget = ui.HTML(layout=layout)
        self.loading: Future[None] | None = None
        self._make: Callable[[], str] | None = None

    def show(self, make: Callable[[], str] | None, keep: bool = False) -> None:
        """With `keep`, the old content stays until the new is ready."""
        self._make, self.widget.value = make, self.widget.value if keep else ""
        if make:
            self.loading = _background.submit(self._fill, make)

    def _fill(self, make: Callable[[], str]) -> None:
        if make is self._make:  # else the user has moved on
            markup = or_error(make)
            if make is self._make:
                self.widget.value = markup


def or_error(make: Callable[[], str]) -> str:
    try:
        return make()
    except (KitError, OSError) as error:
        return error_html(error)


class _Frame(anywidget.AnyWidget):  # type: ignore[misc]
    _esm, _css = Path(__file__).with_name("panel.js").read_text("utf-8"), CSS


class Panel:
    """Shows its `widget` in the first browser tab that opens it. Each other tab gets its own rater and place."""

    widget: Any
    _another: Callable[[], Panel]

    @cached_property
    def _tabs(self) -> dict[str, Any]:
        return {}

    def _answer(self, frame: _Frame, asked: dict[str, str], _buffers: object) -> None:
        if (tab := asked["tab"]) not in self._tabs:
            try:
                self._tabs[tab] = (self._another() if self._tabs else self).widget
            except (KitError, OSError) as error:
                self._tabs[tab] = ui.HTML(error_html(error))
        frame.send({"tab": tab, "panel": self._tabs[tab].model_id})

    def _repr_mimebundle_(self, **options: Any) -> Any:
        frame = _Frame()
        frame.on_msg(self._answer)
        return frame._repr_mimebundle_(**options)
