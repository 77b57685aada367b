"""What the interactive views share."""

import getpass
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import ipywidgets as ui

from kit.errors import KitError
from kit.widgets.markup import text

background = ThreadPoolExecutor(1)  # one, to leave a core for the next click


def button(name: str, action: Callable[..., str | None], message: Any, width: str = "120px") -> Any:
    """Jupyter hides a callback's exception in its log, where a failed save would go unseen."""

    def clicked(_: object) -> None:
        try:
            message.value = text(action() or "")
        except (KitError, OSError) as error:
            message.value = f'<b style="color:#d55e00">{text(error)}</b>'

    widget = ui.Button(description=name, layout={"width": width})
    widget.on_click(clicked)
    return widget


def rater_name(rater: str | None) -> str:
    return str(rater or getpass.getuser())


class Pending:
    """HTML that fills in from a thread, so that decoding a clip never holds up a click."""

    def __init__(self) -> None:
        self.widget = ui.HTML(layout={"min_height": "100px"})  # so that the page does not jump
        self.loading: Future[None] | None = None
        self._make: Callable[[], str] | None = None

    def show(self, make: Callable[[], str] | None) -> None:
        self._make, self.widget.value = make, ""
        if make:
            self.loading = background.submit(self._fill, make)

    def _fill(self, make: Callable[[], str]) -> None:
        if make is self._make:  # else the user has moved on
            markup = or_error(make)
            if make is self._make:
                self.widget.value = markup


def or_error(make: Callable[[], str]) -> str:
    try:
        return make()
    except KitError as error:
        return text(error)
