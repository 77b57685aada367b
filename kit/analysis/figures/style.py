"""What the figures share. They draw with the user's rcParams; the report fills in only what the user left alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import cycle, zip_longest
from pathlib import Path
from typing import Any, cast

import pandas as pd

from kit.analysis.results import SCRIPTED
from kit.common.files import write

COLUMN, PAGE = 3.4, 7.0  # inches, in a two-column paper
GREY = "#7a7a7a"
Looks = dict[str, dict[str, Any]]  # by model: keyword arguments for a matplotlib line


@contextmanager
def paper_style() -> Iterator[None]:
    import matplotlib as mpl
    import seaborn as sns
    from matplotlib.rcsetup import cycler

    palette = sns.color_palette("colorblind")
    ours = dict(sns.axes_style("whitegrid")) | {
        "font.family": "DejaVu Sans",
        "font.size": 8,
        "axes.titlesize": "medium",
        "axes.linewidth": 0.8,
        "axes.prop_cycle": cycler(
            color=[palette[index] for index in (0, 1, 2, 3, 4, 5, 9)] + ["#332288", "#882255", "#999933"]
        ),
        "xtick.labelsize": 7,
        "ytick.labelsize": 7,
        "grid.color": "#ececec",
        "lines.markersize": 4.5,
        "legend.fontsize": 7,
        "savefig.dpi": 200,
        "pdf.fonttype": 42,  # publishers refuse Type 3
    }
    ours.pop("image.cmap")
    now, usual = cast(Any, mpl.rcParams), cast(Any, mpl.rcParamsDefault)
    with mpl.rc_context(cast(Any, {name: value for name, value in ours.items() if now[name] == usual[name]})):
        yield


def figure_files(draw: Callable[[Any], Any], dpi: int | None = None, *, with_pdf: bool = True) -> dict[str, bytes]:
    """What `draw(ax)` draws in the paper's style, as "png" and "pdf"."""
    from matplotlib.figure import Figure

    png, pdf = BytesIO(), BytesIO()
    with paper_style():
        figure = draw(Figure).figure
        figure.savefig(png, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
        if not with_pdf:
            return {"png": png.getvalue()}
        figure.set_layout_engine("none")  # it is laid out now
        figure.savefig(pdf, format="pdf", dpi=dpi, metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def save_figure(draw: Callable[[Any], Any], folder: Path, name: str, dpi: int | None = None) -> None:
    for suffix, content in figure_files(draw, dpi=dpi).items():
        write(folder / f"{name}.{suffix}", content)


def axes(ax: Any, width: float, height: float) -> Any:
    """The given axes, or new ones. The size is for 8-point type, and yields to the user's `figure.figsize`."""
    import matplotlib as mpl

    if ax is not None and not callable(ax):
        return ax
    scale = mpl.rcParams["font.size"] / 8
    is_users = mpl.rcParams["figure.figsize"] != mpl.rcParamsDefault["figure.figsize"]
    options = {"figsize": None if is_users else (width * scale, height * scale), "layout": "constrained"}
    if ax is None:
        from matplotlib.pyplot import figure as ax
    return ax(**options).subplots()  # the report passes `Figure`, which pyplot neither shows nor keeps


def colours(count: int) -> list[Any]:
    import matplotlib as mpl

    usual = mpl.rcParams["axes.prop_cycle"].by_key().get("color", ["black"])
    return [usual[index % len(usual)] for index in range(count)]


def looks(rows: pd.DataFrame) -> Looks:
    """By order of appearance, so adding a model to a study recolours none. Scripts are grey and hollow."""
    is_scripted = rows.kind.isin(SCRIPTED)
    names = rows.model[~is_scripted].unique()
    models = zip(names, colours(len(names)), cycle("osD^vPX"), strict=False)
    scripts = zip(rows.model[is_scripted].unique(), cycle("osD^v<>p"), strict=False)
    return {model: {"color": colour, "marker": marker} for model, colour, marker in models} | {
        model: {"color": GREY, "marker": marker, "markerfacecolor": "white"} for model, marker in scripts
    }


def drawable(text: str) -> str:
    """One line that stays text. A character that the fonts lack appears as its code, and never as a box."""
    import matplotlib as mpl
    from matplotlib.font_manager import FontProperties, findfont, get_font

    fonts = [get_font(findfont(FontProperties(family=[family]))) for family in mpl.rcParams["font.family"]]
    line = "".join(
        c if any(font.get_char_index(ord(c)) for font in fonts) else f"U+{ord(c):04X}" for c in " ".join(text.split())
    )
    return line.replace("$", r"\$")


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def short_names(names: Sequence[str], most: int) -> list[str]:
    """Names that differ stay different: what they share is cut before what tells them apart."""

    def apart(name: str) -> str:
        alike = [other for other in names if other != name and shortened(other, most) == shortened(name, most)]
        if not alike:
            return shortened(name, most)
        first, last = (max(0, pick(_shared_start(name, other) for other in alike) - 4) for pick in (min, max))
        return f"{name[:8]}…{name[max(first, 8) : last + 14]}{'…' if name[last + 14 :] else ''}"

    return [apart(name) for name in names]


def _shared_start(first: str, second: str) -> int:
    return next(at for at, (one, other) in enumerate(zip_longest(first, second)) if one != other)


def drawable_names(names: Sequence[str], most: int = 30) -> list[str]:
    return [drawable(name) for name in short_names(names, most)]


def legend_below(ax: Any, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Under the axes' own labels, in as many columns as fit."""
    import matplotlib as mpl
    from matplotlib.transforms import offset_copy

    labels, size = drawable_names(names), mpl.rcParams["font.size"]
    room = ax.figure.get_figwidth() * ax.get_position().width * 72 * 0.95
    columns = max(1, int(room / (size * (0.45 * max(map(len, labels)) + 3))))
    lines = max([1, *(label.get_text().count("\n") + 1 for label in ax.get_xticklabels())]) + bool(ax.get_xlabel())
    below = offset_copy(ax.transAxes, ax.figure, y=-size * (0.7 + 1.3 * lines), units="points")
    options = {"frameon": False, "columnspacing": 1, "handletextpad": 0.4, "handlelength": 1.2, "borderaxespad": 0}
    ax.legend(
        handles, labels, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below, ncols=columns, **options
    )


def warn_if_broken(ax: Any, is_broken: bool) -> None:
    if is_broken:
        ax.set_title("The judge is broken: it scores a right clip\nand a frozen picture alike.", color="#c00000")
