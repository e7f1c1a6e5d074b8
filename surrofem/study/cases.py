"""The bundled cases: each is a folder with a `study.toml` and the files that it names."""

import logging
import shutil
import tomllib
from pathlib import Path

from surrofem.core.errors import InputError, suggest
from surrofem.core.files import atomic, blame_unreadable, check_folder

STUDY_FILE = "study.toml"
CASES = Path(__file__).parent.parent / "cases"

log = logging.getLogger("surrofem")


def list_cases() -> dict[str, str]:
    """Each case's title, by name."""
    paths = sorted(CASES.glob(f"*/{STUDY_FILE}"))
    return {path.parent.name: tomllib.loads(path.read_text(encoding="utf-8"))["title"] for path in paths}


def find_study(study: str | Path) -> Path:
    """The study file that a path, a folder with a `study.toml` or a case's name stands for.

    The user's own comes first, so that a case copied out with `init` and then edited is the one that runs.
    """
    for path in (Path(study), Path(study) / STUDY_FILE):
        with blame_unreadable(path):
            if path.is_file():
                if str(study) in list_cases():
                    log.warning("Using your %s, not the bundled case of that name.", path)
                return path
    if str(study) in (cases := list_cases()):
        return CASES / study / STUDY_FILE
    hint = "" if Path(study).suffix else f" It is no bundled case either; {suggest(str(study), cases)}"
    raise InputError(f"{study}: there is no such study file.{hint}")


def copy_case(name: str, folder: Path, force: bool = False) -> Path:
    """Copy a case out as a starting point. Returns the new study file."""
    if name not in (cases := list_cases()):
        raise InputError(f"there is no case '{name}'; {suggest(name, cases)}")
    check_folder(folder)
    sources = [path for path in (CASES / name).iterdir() if path.is_file()]
    for source in sources:
        target = folder / source.name
        if not force and target.is_file() and target.read_bytes() != source.read_bytes():
            raise InputError(f"{target} exists already; choose another folder, or pass --force to replace it.")
    for source in sources:
        with atomic(folder / source.name) as scratch:
            shutil.copyfile(source, scratch)
    return folder / STUDY_FILE
