"""Finding what an outside solver uses besides its snapshot, by following the names in its command and its files."""

import ast
import contextlib
import glob
import itertools
import os
import re
import shutil
import site
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from surrofem.campaign.external.host import SYSTEM
from surrofem.campaign.external.meaning import local_imports, parse
from surrofem.campaign.external.templates import FIELD
from surrofem.core.files import decode, read_text, written_here

MOST_FILES = 20_000  # from one folder or pattern, the nearest first
MOST_TEXT = 2**28  # bytes of a deck that are searched for includes
MODULE, PROGRAM, PACKAGE = "module ", "program ", "package "

_PLUMBING = re.compile(
    r"(sh|bash|dash|zsh|ksh|t?csh|cmd|powershell|pwsh|env|exec|nice|nohup|time|timeout|sleep|test|true|false|echo|"
    r"printf|cat|cp|mv|rm|ln|ls|cd|pwd|mkdir|touch|chmod|head|tail|tee|cut|tr|sort|uniq|wc|grep|sed|g?awk|find|xargs|"
    r"dirname|basename|readlink|realpath|date|expr|seq|kill|which|file|tar|gzip|git|ssh|python[\d.]*)(\.exe)?"
)
_LIBRARIES = ("surrofem", "numpy", "scipy", "pandas", "matplotlib")  # their upgrades leave results as they are
_OUTPUT = re.compile(r"\.(log|out|err|tmp|bak|swp|lock|pid|pyc)$|~$|^log(\.txt)?$|^(\..*|__pycache__)$", re.IGNORECASE)
_REDIRECTED = re.compile(r"""(?:>>?|\btee(?: -a)?)\s*(?:"[^"]*"|'[^']*'|[^\s;|&]+)|(?:^|\s)#.*""", re.MULTILINE)
_WORDS = re.compile(r""""([^"\n]+)"|'([^'\n]+)'|([^\s=;,<>|&"'()`]+)""")
_PIECES = re.compile(r"""[^\s=;,<>|&"'()`]+""")
_INCLUDE = re.compile(rb"include|input|[/\\]")
_INCLUDE_CARD = re.compile(rb"include|input")
_OWN_PLACE = re.compile(r"__file__|argv\[0\]|\$\{?0|BASH_SOURCE|%~dp0|PSScriptRoot|mfilename")
_WRITING = re.compile(r"save\w*|to_\w+|write_(text|bytes)|\w*FileHandler")
_SCRIPTS = (".sh", ".bash", ".bat", ".cmd", ".ps1", ".m", ".jl", ".r", ".pl", ".js", ".tcl")


class Inputs:
    """`found` has each file and folder under a label that stays the same if it moves or another takes its place."""

    def __init__(self, folder: Path, copied: Collection[Path], command: Sequence[str]) -> None:
        self.found: dict[str, Path] = {}
        self._folder, self._copied = folder, set(copied)
        self._included: set[str] = set()  # names that a deck includes, which are no logs whatever their ending
        self._followed: set[Path] = set(copied)
        self._search = [Path(entry).absolute() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        self._installed = [Path(entry) for entry in site.getsitepackages() if Path(entry).is_dir()]
        for links in (links for root in self._installed for links in sorted(root.glob("*.pth"))):  # editable installs
            self._search += [Path(line) for line in read_text(links).splitlines() if Path(line).is_absolute()]
        # Python sources come last, since a shell script may say where their modules are.
        self._waiting = [(path.name, path) for path in sorted(copied, key=lambda path: path.suffix == ".py")]
        with contextlib.suppress(PermissionError):
            self._command(command)
        for label, path in self._waiting:  # the list grows on the way
            with contextlib.suppress(PermissionError):
                self._follow(label, path)

    def _command(self, arguments: Sequence[str]) -> None:
        texts = [_REDIRECTED.sub(" ", _wild(argument)) for argument in arguments]
        words = [word for text in texts for word in (text, text.partition("=")[2], *_words(text))]
        self._names("command", words, [], programs=True, folders=True)
        for flag, module in itertools.pairwise([word for text in texts for word in text.split()]):
            if flag == "-m":
                self._imports(f"import {module}.__main__".encode(), self._folder / "_", [*self._search])

    def _follow(self, label: str, path: Path) -> None:
        """Take in what a file names."""
        try:
            with path.open("rb") as file:
                head = file.read(4096)
                binary = b"\0" in head and not head.startswith((b"\xff\xfe", b"\xfe\xff"))
                content = b"" if binary else head + file.read(MOST_TEXT)
        except OSError:
            return
        in_place = path not in self._copied
        bases = list(dict.fromkeys([path.parent, path.resolve().parent])) if in_place else []
        before, first = len(self.found), head.partition(b"\n")[0]
        if binary:
            surroundings = os.access(path, os.X_OK) or path.suffix.lower() in (".exe", ".jar")
        elif path.suffix == ".py" or (first.startswith(b"#!") and b"python" in first):
            surroundings = self._python(label, path, FIELD.sub("_FIELD_", decode(content)), bases)
        elif first.startswith(b"#!") or path.suffix.lower() in _SCRIPTS or os.access(path, os.X_OK):
            text = decode(content)
            self._names(label, _words(_REDIRECTED.sub(" ", _wild(text))), bases, programs=True)
            surroundings = bool(_OWN_PLACE.search(text))
        else:
            words = _deck_words(content)
            if any(is_log(Path(word)) for word in words):
                self._included |= {Path(word).name for word in _deck_words(content, _INCLUDE_CARD)}
            self._names(label, words, [path.parent] if in_place else [])
            surroundings = False
        added = itertools.islice(reversed(self.found), len(self.found) - before)
        named = any(not name.startswith((MODULE, PACKAGE, PROGRAM)) for name in added)
        if surroundings and bases and not named and not label.startswith(MODULE):
            beside = bases[-1]  # it looks beside itself, and we cannot tell for what
            if beside.name.lower() not in ("bin", "sbin", "scripts") and str(beside) not in os.get_exec_path():
                self._walk(f"{label} beside", beside)

    def _python(self, label: str, path: Path, text: str, bases: list[Path]) -> bool:
        """Whether the source asks where it lies."""
        source = re.sub(r"^(\s*#.*)coding", r"\1", text.removeprefix("\ufeff"), flags=re.MULTILINE).encode()
        texts = list(dict.fromkeys(_texts(parse(source) or ast.Pass())))
        if "environ" in text or "getenv" in text:
            texts += [f"${name}" for name in texts if name in os.environ and name not in ("PATH", "PWD", "PYTHONPATH")]
        if "home()" in text:
            texts.append("~")
        bases = [
            *bases,
            *(base.parent for base in bases if re.search(r"parent\.parent|parents\[|dirname\(.*dirname", text)),
        ]
        starts = bool(re.search(r"subprocess|system\(|popen\(|os\.exec|os\.spawn", text))
        words = [word for one in texts for word in (one, *(_words(_REDIRECTED.sub(" ", one)) if starts else ()))]
        folders = self._names(label, words, bases, starts, bool(re.search(r"listdir|iterdir|scandir|walk\(", text)))
        if "sys.path" in text or "addsitedir" in text:
            self._search += [folder for folder in folders if folder not in self._search]
        self._imports(source, path, [*bases[:2], *self._search])
        return bool(_OWN_PLACE.search(text))

    def _imports(self, source: bytes, path: Path, roots: list[Path]) -> None:
        for root in [*roots, *self._installed]:
            for module in local_imports(source, path, [root]) if root.is_dir() else ():
                name = module.relative_to(root).as_posix() if module.is_relative_to(root) else module.name
                top = name.partition("/")[0].removesuffix(".py")
                if top in _LIBRARIES or module in self._followed:
                    continue
                if {"site-packages", "dist-packages"} & set(module.parts):
                    for record in (module, *root.glob(f"{glob.escape(top)}-*.dist-info/METADATA")):
                        self.found.setdefault(f"{PACKAGE}{name} {record.name}", record)
                else:
                    self._add(self._unused(MODULE + name), module)

    def _names(
        self, label: str, words: Sequence[str], bases: list[Path], programs: bool = False, folders: bool = False
    ) -> list[Path]:
        """Take in the files that the words name, alone or joined to a folder that one names. Returns those folders."""
        words = [word for word in dict.fromkeys(words) if 0 < len(word) < 1000 and word.isprintable()]
        places = {f"{label} ^{number}": base for number, base in enumerate(bases)}
        tails = {}
        for word in words:
            spelled = os.path.expanduser(os.path.expandvars(word)) if word[0] in "$~%" or "$" in word else word  # noqa: PTH111
            spelled = re.sub(r"\$\{[^}]*\}|\$\w+|%~dp0", "*", spelled)
            if not re.search(r"\w", spelled) and spelled != "..":
                continue
            if Path(spelled).is_absolute() and self._match(f"{label} {word}", spelled, folders):
                places[f"{label} {word}"] = Path(spelled)
            if tail := re.sub(r"^\*?[/\\]+", "", spelled):  # even "/lib" may be the end of a path
                tails[word] = f"*{tail}" if re.fullmatch(r"\.\w+", tail) else tail
            if programs and re.fullmatch(r"\w[\w.+-]*", spelled):
                self._program(spelled)
        latest = dict(places)
        for _ in range(3):  # folders joined to folders
            joined = {(f"{name}/{word}", base, tail) for name, base in latest.items() for word, tail in tails.items()}
            latest = {}
            for name, base, tail in sorted(joined):
                pattern = f"{glob.escape(str(base))}{os.sep}{tail}"
                if self._match(name, pattern, folders and tail != ".."):
                    latest[name] = Path(os.path.normpath(base / tail))
            places |= latest
        if "PYTHONPATH" in words:
            self._search += [folder for folder in places.values() if folder not in self._search]
        return list(dict.fromkeys(places.values()))

    def _program(self, name: str) -> None:
        if (found := shutil.which(name)) and not _is_plumbing(Path(found)):
            self._add(PROGRAM + name, Path(found).absolute())

    def _match(self, label: str, pattern: str, folders: bool) -> bool:
        """Take in what has this name, in which `*` is a part not known before a run. True if it is one folder."""
        plain = pattern.replace("[[]", "[")
        if "*" not in pattern:
            matches = [plain] if os.path.exists(plain) else []  # noqa: PTH110
        elif re.match(r"[/\\]*[^/\\]*\*", pattern) or pattern.count("*") > 4:
            matches = []
        else:
            matches = sorted(itertools.islice(glob.iglob(pattern), MOST_FILES))  # noqa: PTH207
        for match in matches:
            path = Path(os.path.normpath(match))
            name = f"{label} {'/'.join(path.parts[-2:])}" if "*" in pattern else label
            if not path.is_dir():
                log = is_log(path) and path.name not in self._included
                if not (log or ("*" in pattern and _is_ours(path)) or _is_plumbing(path)):
                    self._add(name, path)
            elif folders and "*" not in pattern:
                self._walk(name, path)
        return "*" not in pattern and any(Path(match).is_dir() for match in matches)

    def _walk(self, label: str, top: Path) -> None:
        if self._folder.is_relative_to(top) or top == Path.home() or f"{top}/".startswith(SYSTEM):
            return  # it holds all sorts; the files that are named in it are taken in
        folders, most = [top], len(self.found) + MOST_FILES
        for folder in folders:
            if len(self.found) < most:
                self.found[f"{label}/{folder.relative_to(top).as_posix()}"] = folder
                inner, files = listing(folder)
                folders += [
                    one for one in inner if not (one.is_symlink() and folder.resolve().is_relative_to(one.resolve()))
                ]
                for path in files[: most - len(self.found)]:
                    self._add(f"{label}/{path.relative_to(top).as_posix()}", path, path.suffix in (".inp", ".sh"))

    def _add(self, label: str, path: Path, follow: bool = True) -> None:
        if path not in self._copied and not str(path).startswith(SYSTEM[:3]) and path.is_file():
            self.found.setdefault(label, path)
            if follow and path not in self._followed:
                self._followed.add(path)
                self._waiting.append((label, path))

    def _unused(self, label: str) -> str:
        return self._unused(label + "'") if label in self.found else label


def listing(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folders and the files in a folder that a solver may read: no logs, hidden files or results of ours."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return [], []
    ours = {"surrofem-store", *written_here(folder)}
    if (folder / "surrofem-store").exists():
        ours.add("runs")
    entries = [entry for entry in entries if entry.name not in ours and not _OUTPUT.search(entry.name)]
    inner = [Path(entry) for entry in entries if entry.is_dir()]
    marks = ("surrofem-store", "pyvenv.cfg")
    inner = [one for one in inner if not any(os.path.exists(one / mark) for mark in marks)]  # noqa: PTH110
    return inner, [Path(entry) for entry in entries if entry.is_file() and not _is_study(entry.path)]


def is_log(path: Path) -> bool:
    return bool(_OUTPUT.search(path.name.lstrip("."))) and not (path.suffix == ".out" and os.access(path, os.X_OK))


def _is_plumbing(path: Path) -> bool:
    return bool(_PLUMBING.fullmatch(path.name.lower())) and os.access(path, os.X_OK)


def _is_ours(path: Path) -> bool:
    return path.name in written_here(path.parent) or _is_study(str(path))


def _is_study(path: str) -> bool:
    return path.endswith(".toml") and os.access(path, os.R_OK) and b"[simulator" in Path(path).read_bytes()


def _wild(text: str) -> str:
    return FIELD.sub("*", text)


def _words(text: str) -> list[str]:
    """Quoted stretches whole, and every word in or out of them."""
    return [
        *(a or b or c for a, b, c in _WORDS.findall(text)),
        *_PIECES.findall(text),
        *_PIECES.findall(text.replace(os.pathsep, " ")),
    ]


def _deck_words(content: bytes, sign: re.Pattern[bytes] = _INCLUDE) -> list[str]:
    """The words of the lines of an input file that include another or hold a path."""
    if b"\0" in content[:4096]:
        content = decode(content).encode()
    lowered, end = content.lower(), 0
    lines: list[bytes] = []
    while len(lines) < MOST_FILES and (found := sign.search(lowered, end)):
        start = lowered.rfind(b"\n", 0, found.start()) + 1
        end = lowered.find(b"\n", found.end()) % (len(lowered) + 1)
        if lowered[start:end].rstrip().endswith((b"include", b",")):  # the name is on the next line
            end = lowered.find(b"\n", end + 1) % (len(lowered) + 1)
        if not content[start:end].lstrip().startswith((b"**", b"#", b"!", b"$ ")):
            lines.append(content[start:end])
    text = _wild(decode(b"\n".join(lines))) if lines else ""
    words = [*_words(text), *(line.rpartition("=")[2].strip() for line in text.splitlines())]
    words += [f"{name}.{ending}" for name, ending in re.findall(r"(?i)/input\s*,\s*'?([^,'\s]+)'?\s*,\s*'?(\w+)", text)]
    return [word for word in words if not word.startswith("*")]


def _texts(node: ast.AST) -> Iterator[str]:
    """The strings of a source, with `*` for their computed parts, but for the names of files that it plainly writes."""
    stack = [node]
    while stack:
        match node := stack.pop():
            case ast.Expr(ast.Constant()):
                pass
            case ast.Constant(str(text)):
                yield re.sub(r"_FIELD_|\{\w*(:[^}]*)?\}|%\d*[sd]", "*", text)
            case ast.JoinedStr(values):
                yield "".join(str(one.value) if isinstance(one, ast.Constant) else "*" for one in values)
                stack += [one for one in values if not isinstance(one, ast.Constant)]
            case ast.Call(ast.Name("open"), [_, ast.Constant(str(mode)), *_]) if set(mode) & set("wax"):
                pass
            case ast.Call(ast.Attribute(value, name), arguments) if _WRITING.fullmatch(name):
                stack += arguments if name.startswith("write") else [value, *arguments[1:]]
            case _:
                stack += ast.iter_child_nodes(node)
