"""What the interactive views share."""

import getpass
from collections.abc import Callable
from typing import Any

import ipywidgets as ui

from kit.errors import KitError
from kit.widgets.markup import text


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
