"""Where a study's file and its outputs are, for a command or a notebook."""

from pathlib import Path


def anchored(path: str | Path) -> Path:
    """Jupyter starts a notebook in notebooks/, yet its paths should mean what they mean one folder up."""
    here, path = Path.cwd(), Path(path).expanduser()
    if here.name == "notebooks" and path.parts[:1] != ("..",):
        above = here.parent / path
        if above.exists() or not (here / path).exists():
            return above.resolve()
    return (here / path).resolve()


def template(name: str) -> Path:
    """The shipped `notebooks` or `params`: inside an installed kit, or beside it in a checkout."""
    package = Path(__file__).parent
    return package / "templates" / name if (package / "templates").is_dir() else package.parent / name
