"""Where a study's file and its outputs are, for a command or a notebook."""

from pathlib import Path


def anchored(path: str | Path) -> Path:
    """Jupyter starts a notebook in notebooks/, yet its paths should mean what they mean to `kit run`."""
    here, path = Path.cwd(), Path(path).expanduser()
    base = here.parent if here.name == "notebooks" and path.parts[:1] != ("..",) else here
    return (base / path).resolve()


def study_folder(study: str | Path, outputs: str | Path = "outputs") -> Path:
    return anchored(outputs) / Path(study).stem


def template(name: str) -> Path:
    """The shipped `notebooks` or `params`: inside an installed kit, or beside it in a checkout."""
    package = Path(__file__).parent
    return package / "templates" / name if (package / "templates").is_dir() else package.parent / name
