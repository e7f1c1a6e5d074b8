"""The references list what the code accepts, and every link leads somewhere."""

import re
from pathlib import Path
from typing import get_args

import pytest
import typer
from pydantic import BaseModel

import surrofem
from surrofem.cli import app
from surrofem.doe.spec import DesignSpec
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.file.reading import _Outline
from surrofem.study.file.simulators import SIMULATORS
from surrofem.surrogate.registry import LEARNERS, find
from surrofem.surrogate.spec import SurrogateSpec

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands
VALIDATED_LATER = {
    "design": [DesignSpec],
    "surrogate": [SurrogateSpec],
    "simulator": SIMULATORS.values(),
    "optimize": [OptimizeSpec],
}
INHERITED = {"trials": "[surrogate]", "searches": "[factors]"}  # documented there, and linked to
INTERNAL = {"goals"}


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def sections(page, levels):
    """The text under each heading of up to so many levels."""
    _, *parts = re.split(rf"^#{{1,{levels}}} (.*)$", prose(page), flags=re.MULTILINE)
    return dict(zip((title.strip("`") for title in parts[::2]), parts[1::2], strict=True))


def quoted(text):
    """The words in back quotes."""
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", text))))


def keys(kind):
    """Every key of a section, and of those nested in it."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = {name: field for name, field in kind.model_fields.items() if name not in INTERNAL}
        return set(fields).union(*(keys(field.annotation) for field in fields.values()))
    return set().union(*map(keys, get_args(kind)))


@pytest.mark.parametrize("name", _Outline.model_fields)
def test_every_study_key_is_under_its_section(name):
    listed = sections(DOCS / "study-file.md", 2)
    assert name in quoted(listed["Top level"])
    wanted = set().union(*map(keys, VALIDATED_LATER.get(name, [_Outline.model_fields[name].annotation])))
    assert wanted or name in ("title", "constraints")
    text = "".join(listed.get(title, "") for title in (f"[{name}]", f"[[{name}]]", INHERITED.get(name)))
    assert wanted - quoted(text) == set()


@pytest.mark.parametrize("name", LEARNERS)
def test_every_model_and_its_options_are_listed(name):
    text = prose(DOCS / "models.md")
    assert {name, *keys(find(LEARNERS[name]))} - quoted(text) == set()


def test_commands_and_options_are_those_of_the_program():
    listed = {title.split()[0]: text for title, text in sections(DOCS / "commands.md", 3).items()}
    assert {name for name in listed if name.islower()} == set(COMMANDS)
    for name, command in COMMANDS.items():
        options = {word for one in command.params for word in (*one.opts, *one.secondary_opts) if word[0] == "-"}
        own = {word for word in quoted(listed[name]) if word[0] == "-"}
        assert options - own - quoted(listed["Shared"]) == set(), name
        assert own - options == set(), name


def test_every_public_name_is_listed():
    assert set(surrofem.__all__) - quoted(prose(DOCS / "python.md")) == set()


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [target.partition("#")[::2] for target in targets if "://" not in target]


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in sections(page, 6)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_index_lists_every_page():
    indexed = {path for path, _ in links(DOCS / "README.md")}
    assert {page.name for page in DOCS.glob("*.md")} - indexed == {"README.md"}
