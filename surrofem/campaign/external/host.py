"""The script that a host process runs: it calls the user's function or starts the command, one request at a time.

It starts with the standard library only. Requests and replies are pickles on private copies of stdin and stdout.
"""

import contextlib
import importlib
import importlib.util
import inspect
import json
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import time
import traceback
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Files = Mapping[str, tuple[bytes, bool]]
Reply = dict[str, Any]

LOOK_SECONDS, IDLE_LOOKS = 0.05, 100
SYSTEM: tuple[str, ...] = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/user/", "/lib/", "/lib64/", "/bin/")
SYSTEM += ("/usr/lib", "/usr/bin/", "/usr/share/zoneinfo")
_INSTALLED = re.compile(r"(site|dist)-packages|[/\\]\.(cache|matplotlib)[/\\]|[/\\]fonts[/\\]")
_EVENTS = frozenset(
    ["open", "import", "ctypes.dlopen", "sqlite3.connect", "subprocess.Popen", "os.listdir", "os.scandir"]
)


class Witness:
    """An audit hook that notes which files outside its own folders the user's function reads, and which it writes."""

    def __init__(self, home: str) -> None:
        self.folder = home  # of the run; empty between runs
        self._others = (
            *SYSTEM,
            str(Path(home).parent),
            str(Path(os.__file__).parent),
            str(Path(__file__).parents[2]) + os.sep,
        )
        self._noted: set[tuple[str, bool]] = set()
        self._news: list[tuple[str, bool]] = []

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and self.folder:
            with contextlib.suppress(TypeError, ValueError, OSError):  # no path, or none that we can tell
                self._note(event, arguments)

    def take(self) -> list[tuple[str, bool]]:
        news, self._news = self._news, []
        return news

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        name = os.fsdecode(arguments[event == "import"])
        if event.startswith("os.") and sys._getframe(2).f_code.co_filename.startswith("<frozen importlib"):
            return
        if event == "subprocess.Popen":
            name = shutil.which(name) or name
        elif name.endswith(".pyc"):
            name = importlib.util.source_from_cache(name)
        name = os.path.abspath(name)  # noqa: PTH100
        writes = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC))
        mine = not name.startswith((self.folder, *self._others)) and not _INSTALLED.search(name)
        if mine and (name, writes) not in self._noted and len(self._noted) < 20_000:
            self._noted.add((name, writes))
            self._news.append((name, writes))


def lay_out(folder: Path, files: Files) -> None:
    """Write files, given as their content and whether they are executable."""
    for name, (content, executable) in files.items():
        path = folder / name
        if "/" in name:
            path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if executable:
            path.chmod(0o755)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"


def _has_children() -> bool:
    """Whether any adopted process still runs. Those that have ended are cleared away."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _await_background(folder: Path) -> None:
    """Wait for what a command left at work in its folder. What only idles, as a display server does, is no solver."""
    import psutil

    working = deque([True] * IDLE_LOOKS, maxlen=IDLE_LOOKS)
    while sum(working) > IDLE_LOOKS // 20 and _has_children():
        states = []
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if Path(process.cwd()).is_relative_to(folder):
                    states += [process.status(), *(psutil.Process(one.id).status() for one in process.threads())]
        if not states:
            return
        working.append(psutil.STATUS_RUNNING in states or psutil.STATUS_DISK_SLEEP in states)
        time.sleep(LOOK_SECONDS)


class Server:
    """Its public methods are the requests. A reply with `error` is a failure."""

    def start(self, command: list[str], folder: str, log: str, seed: int) -> Reply:
        os.environ["SURROFEM_SEED"], os.environ["PWD"] = str(seed), folder
        with Path(folder, log).open("ab", buffering=0) as file:
            try:
                code = subprocess.call(command, cwd=folder, stdout=file, stderr=file)
            except (OSError, ValueError) as error:
                return {"error": f"the command could not start: {error}"}
        if sys.platform == "linux" and _has_children() and not code:
            _await_background(Path(folder).resolve())
        return {"error": f"the command {describe_exit(code)}"} if code else {}

    def load(self, home: str, files: Files, file: str, name: str, factors: list[str], log: str, inputs: str) -> Reply:
        """Import the function from a private copy of its files."""
        self._log, self._inputs, self._home = log, inputs, home
        self._data = {path: entry for path, entry in files.items() if not path.endswith(".py")}
        self._ready: tuple[str, dict[str, tuple[int, int]]] | None = None
        lay_out(Path(home), files)
        os.chdir(home)
        self._redirect()
        path = Path(home, file)
        sys.argv = [str(path)]
        sys.path[:0] = [str(path.parent), home]
        self._witness = Witness(os.getcwd())  # noqa: PTH109
        sys.addaudithook(self._witness)
        module = _import(path, file)
        self._function: Any = getattr(module, name, None)
        if not callable(self._function):
            return {"error": f"{file} has no function '{name}'"}
        signature = inspect.signature(self._function)
        self._seeded = "seed" in signature.parameters and "seed" not in factors
        seed = {"seed": 0} if self._seeded else {}
        others = [one for one in signature.parameters.values() if one.name not in seed]
        needed = [one for one in others if one.default is one.empty and one.kind < one.VAR_POSITIONAL]
        try:
            signature.bind(**dict.fromkeys(factors), **seed)
            self._takes_dict = False
        except TypeError as error:
            if len(needed) != 1 or (len(others) > 1 and any(one.name in factors for one in others)):
                return {"error": f"{name}{signature} cannot take the factors {', '.join(factors)}: {error}"}
            self._takes_dict = True
        return {}

    def call(self, point: dict[str, Any], folder: str, seed: Any) -> Reply:
        """`seed` is a list when `point` holds columns. `touched` tells whether the call wrote or printed anything."""
        self._witness.folder = ""
        before = self._enter(folder, point)
        self._witness.folder = os.getcwd()  # noqa: PTH109
        batch = isinstance(seed, list)
        os.environ["SURROFEM_SEED"] = str(seed[0] if batch else seed)
        if batch:
            import numpy as np

            point, seed = {name: np.array(column) for name, column in point.items()}, np.array(seed)
        extra = {"seed": seed} if self._seeded else {}
        try:
            result = self._function(point, **extra) if self._takes_dict else self._function(**point, **extra)
            reply = {"outputs": _plain(result)}
        except (Exception, SystemExit) as error:
            reply = _failure(error)
        self._witness.folder = ""
        reply["seen"] = self._witness.take()
        sys.stdout.flush()
        sys.stderr.flush()
        reply["touched"] = self._state(folder) != before
        self._ready = None if reply["touched"] else (folder, before)
        if sys.platform == "win32":  # where a folder in use cannot be moved
            os.chdir(self._home)
            self._redirect()
            self._ready = None
        return reply

    def _enter(self, folder: str, point: dict[str, Any]) -> dict[str, tuple[int, int]]:
        """Make `folder` the run's own, unless the last call left it as good as new. Returns its state."""
        text = json.dumps(point).encode()
        if self._ready and self._ready[0] == folder and os.fstat(self._descriptor).st_nlink:
            os.chdir(folder)
            state = self._ready[1]
        else:
            Path(folder).mkdir(exist_ok=True)
            os.chdir(folder)
            lay_out(Path(), self._data)
            self._redirect()
            state = self._state(folder)
            if hasattr(self, "_descriptor"):
                os.close(self._descriptor)
            self._descriptor: int = os.open(self._inputs, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
            self._width = 0
        self._width = max(self._width, len(text))  # padding is much quicker than truncating
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        os.write(self._descriptor, text.ljust(self._width))
        if sys.platform == "win32":
            os.close(self.__dict__.pop("_descriptor"))
        return state

    def _redirect(self) -> None:
        with Path(self._log).open("ab", buffering=0) as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)

    def _state(self, folder: str) -> dict[str, tuple[int, int]]:
        state = {}
        for entry in os.scandir(folder):
            if entry.name != self._inputs:
                status = os.lstat(entry)  # on Windows the entry's own figures lag while the file is open
                state[entry.path] = (status.st_size, status.st_mtime_ns)
                if entry.is_dir(follow_symlinks=False):
                    state |= self._state(entry.path)
        return state


def _import(path: Path, file: str) -> Any:
    if "/" in file and path.with_name("__init__.py").exists():
        return importlib.import_module(file.removesuffix(".py").replace("/", "."))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module


def _plain(value: Any) -> Any:
    """Only types that the parent can unpickle without the user's modules."""
    if value is None or type(value) in (float, int, bool, str):
        return value
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        return {str(name): _plain(item) for name, item in value.items()}
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if type(value).__name__ == "ndarray" and value.dtype.kind in "biuf":
        return value
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return float(value) if hasattr(value, "__float__") else repr(value)


def _failure(error: BaseException) -> Reply:
    traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
    return {"error": f"{type(error).__name__}: {error}"}


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    if sys.platform != "win32":  # a forked child that kept the pipe open would hide our death
        os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, replies.fileno(), inheritable=False))
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER: detached descendants stay ours
    sys.dont_write_bytecode = True
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)  # type: ignore[union-attr]
    server = Server()
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            method, arguments = pickle.load(requests)
            try:
                reply = getattr(server, method)(*arguments)
            except (Exception, SystemExit) as error:
                reply = _failure(error) | {"touched": True}
            pickle.dump(reply, replies)
            replies.flush()


if __name__ == "__main__":
    main()
