"""A copy in memory of every local file that a simulator needs, so that later edits cannot reach a campaign."""

import glob
import hashlib
import os
import re
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from surrofem.campaign.external.meaning import digest, local_imports, module_files, named_search_folders
from surrofem.campaign.external.spec import LOG, OUTPUTS
from surrofem.campaign.external.templates import FIELD, Template
from surrofem.core.errors import InputError, suggest
from surrofem.core.files import read_bytes, read_text

MAX_BYTES = 1e9
MAX_FILES = 10_000

_WORD = re.compile(r"""[^\s=;,<>|&"']+""")
_APPENDED = re.compile(r"""(?:>>?|\btee(?: -a)? )\s*["']?/[^\s;|&]+""")  # a log outside the run's folder


class Snapshot:
    """Files by their path in a run's folder. `written` names what a run writes, which is never copied in."""

    def __init__(self, folder: Path, written: Collection[str] = ()) -> None:
        self.files: dict[str, tuple[bytes, bool]] = {}  # content, and whether it is executable
        self.templates: dict[str, Template] = {}
        self.digests: dict[str, str] = {}
        self.outside: dict[str, int] = {}  # times of change of the files that are used where they are
        self._folder = _absolute(folder)
        self._written = {LOG, OUTPUTS, *written}
        self._origins: dict[str, Path] = {}
        self._sources: list[tuple[Path, bytes]] = []
        self._size = 0

    @property
    def origins(self) -> list[Path]:
        return list(self._origins.values())

    def add_templates(self, patterns: Sequence[str], names: Collection[str]) -> None:
        for path, name in self._find(patterns, "templates"):
            if self._claim(path, name):
                text = read_text(path).replace("\r\n", "\n")
                self.templates[name] = Template(text, names, name)
                # With a name in each field's place, a template of a Python script can be parsed.
                content = FIELD.sub(lambda field: f"_{field[1].strip().encode().hex()}_", text).encode()
                self.digests[name] = f"template {digest(name, content)}"
                self._sources.append((path, content))
                self.files[name] = (b"", _executable(path) or text.startswith("#!"))

    def add_files(self, patterns: Sequence[str], key: str = "files") -> list[str]:
        """Take in files, folders and glob patterns. Returns the files' names in a run's folder."""
        found = self._find(patterns, key)
        for path, name in found:
            if name in self._written and name not in self.templates:
                raise InputError(f"simulator.{key}: '{name}' is a run's output; a copy would be read as its result.")
            self._add(path, name)
        return [name for _, name in found]

    def add_command(self, command: Sequence[str]) -> tuple[list[str], list[str]]:
        """Take in the files that a command names. Returns it as it is to be run, and as it is to be fingerprinted."""
        actual, portable = [], []
        for index, argument in enumerate(command):
            if index == 0 and argument in ("python", sys.executable):
                pair = ("python", "python")
            elif index and command[index - 1] == "-m":
                for module in module_files(self._folder, f"{argument}.__main__"):
                    self._add(module, self._name(module))
                pair = self._add_argument(argument)
            else:
                pair = self._add_argument(argument)
            actual.append(pair[0])
            portable.append(pair[1])
        return actual, portable

    def add_imports(self) -> None:
        """Take in the modules that the Python sources import from beside themselves or the study, transitively."""
        roots = list(dict.fromkeys([self._folder, *(path.parent for path, _ in self._sources if path.suffix == ".py")]))
        names = {path: name for name, path in self._origins.items()}
        for path, content in self._sources:  # the list grows on the way
            for module in local_imports(content, path, roots) if path.suffix == ".py" else ():
                if module not in names:
                    root = next((root for root in roots if module.is_relative_to(root)), module.parent)
                    names[module] = module.relative_to(root).as_posix()
                    self._add(module, names[module])

        # Modules found by an absolute path are imported where they are, so they are watched instead of copied.
        sources = [(path, content) for path, content in self._sources if path.suffix == ".py"]
        search = [_absolute(Path(entry)) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        elsewhere = [folder for folder in search if folder.is_relative_to(self._folder)]
        elsewhere += [folder for _, content in sources for folder in named_search_folders(content)]
        for path, content in sources if elsewhere else ():
            for module in local_imports(content, path, elsewhere):
                if module not in names:
                    self.digests[f"{module.parent.name}/{module.name} in place"] = self._watch(module)

    def _add_argument(self, argument: str) -> tuple[str, str]:
        """An argument is a path, or holds some: `--mesh=part.inp`, or a line for a shell."""
        whole = argument.partition("=")[2] if argument.startswith("-") else argument
        found = {whole: pair} if (pair := self._add_named(whole)) else {}
        if not found:
            found = {
                word: pair for word in _WORD.findall(_APPENDED.sub(" ", argument)) if (pair := self._add_named(word))
            }
        if not found:
            return argument, argument
        words = re.compile("|".join(map(re.escape, sorted(found, key=len, reverse=True))))
        return words.sub(lambda word: found[word[0]][0], argument), words.sub(lambda word: found[word[0]][1], argument)

    def _add_named(self, word: str) -> tuple[str, str] | None:
        path = _absolute(self._folder / word)
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a long word
            return None
        installed = (path.parent.parent / "pyvenv.cfg").exists()  # a virtual environment's programs cannot be moved
        if installed or (not path.is_relative_to(self._folder) and path not in self._origins.values()):
            return str(path), f"{path.name} {self._watch(path)}"
        name = next((name for name, origin in self._origins.items() if origin == path), None) or self._name(path)
        if name not in self._written:
            self._add(path, name)
        spelling = word if word == name else f"./{name}"
        return spelling, spelling

    def _watch(self, path: Path) -> str:
        """The digest of a file outside the study's folder, which may need its surroundings and so stays there."""
        paths, digests = [path], []
        for one in paths:
            self.outside[str(one)] = one.stat().st_mtime_ns
            content = read_bytes(one, MAX_BYTES)
            digests.append(digest(one.name, content))
            for module in local_imports(content, one, [path.parent]) if one.suffix == ".py" else ():
                if module not in paths:
                    paths.append(module)
        return hashlib.sha256(" ".join(digests).encode()).hexdigest()

    def _find(self, patterns: Sequence[str], key: str) -> list[tuple[Path, str]]:
        found = []
        for pattern in (pattern.replace("\\", "/") for pattern in patterns):
            exact = self._folder / pattern
            matches = [pattern] if exact.exists() else glob.glob(pattern, root_dir=self._folder, recursive=True)  # noqa: PTH207
            if not matches:
                beside = [path.name for path in exact.parent.glob("*")]
                raise InputError(f"simulator.{key}: there is no file '{pattern}'; {suggest(exact.name, beside)}")
            for top in (_absolute(self._folder / match) for match in sorted(matches)):
                if self._folder.is_relative_to(top):
                    raise InputError(f"simulator.{key}: '{pattern}' would take in results too; name the files.")
                root = self._folder if top.is_relative_to(self._folder) else top.parent
                paths = sorted(top.rglob("*")) if top.is_dir() else [top]
                files = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
                found += [(path, path.relative_to(root).as_posix()) for path in files]
        return found

    def _name(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()

    def _claim(self, path: Path, name: str) -> bool:
        """False if the file is here already."""
        if name in self._origins:
            if self._origins[name] != path:
                raise InputError(f"{path} and {self._origins[name]} would both be '{name}' in a run's folder.")
            return False
        self._origins[name] = path
        self._size += path.stat().st_size
        if self._size > MAX_BYTES or len(self._origins) > MAX_FILES:
            raise InputError(f"{path}: a simulator may have {MAX_FILES} files of {MAX_BYTES / 1e9:g} GB in all.")
        return True

    def _add(self, path: Path, name: str) -> None:
        if self._claim(path, name):
            content = read_bytes(path, MAX_BYTES)
            self.files[name] = (content, _executable(path) or content.startswith(b"#!"))
            self.digests[name] = digest(name, content)
            self._sources.append((path, content))


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own name


def _executable(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o100)
