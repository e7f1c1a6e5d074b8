"""What a source file means: its digest without comments or layout, and the local modules that it imports."""

import ast
import hashlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def digest(name: str, content: bytes) -> str:
    """The same for any line endings and, in Python sources, for any comments, docstrings and formatting."""
    if name.endswith(".py") and (tree := parse(content)) is not None:
        content = "\n".join(_tokens(tree)).encode()
    elif b"\0" not in content:
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()


def local_imports(content: bytes, path: Path, roots: list[Path]) -> Iterator[Path]:
    """The files under `roots` that the source at `path` imports, with their packages' `__init__.py`."""
    for node in ast.walk(parse(content) or ast.Pass()):
        match node:
            case ast.Import(names):
                modules, bases = [alias.name for alias in names], roots
            case ast.ImportFrom(module, names, level):
                modules = [f"{module or ''}.{alias.name}" for alias in names]
                bases = list(path.parents)[level - 1 : level] if level else roots
            case ast.Call(ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"), [first, *_]):
                modules, bases = [str(first.value)] if isinstance(first, ast.Constant) else [], roots
            case _:
                continue
        for base in bases:
            for dotted in modules:
                yield from module_files(base, dotted)


def named_search_folders(content: bytes) -> list[Path]:
    """The absolute folders that a source spells out, if it changes `sys.path`."""
    nodes = ast.walk(parse(content) or ast.Pass()) if b"sys.path" in content else ()
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return [Path(text) for text in texts if Path(text).is_absolute() and os.path.isdir(text)]  # noqa: PTH112


def module_files(root: Path, dotted: str) -> Iterator[Path]:
    """The files under `root` that importing the module `dotted` would run."""
    for part in filter(None, dotted.split(".")):
        yield from (file for file in (root / part / "__init__.py", root / f"{part}.py") if file.is_file())
        root = root / part


def parse(content: bytes) -> ast.AST | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _tokens(tree: ast.AST) -> Iterator[str]:
    """Unlike `ast.dump`, this leaves out empty fields, which new versions of Python add."""
    stack: list[Any] = [tree]
    while stack:
        match item := stack.pop():
            case ast.Constant():
                yield ascii(item.value)
            case ast.AST():
                yield type(item).__name__
                stack.append(")")
                for name, value in sorted(ast.iter_fields(item)):
                    if isinstance(value, list):
                        value = [child for child in value if not _says_nothing(child, item)]
                    if value is not None and value != []:
                        stack += [value, f"{name}="]
            case list():
                stack += ["]", *reversed(item), "["]
            case _:
                yield ascii(item)


def _says_nothing(node: object, parent: ast.AST) -> bool:
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.Constant(""):
            return isinstance(parent, ast.JoinedStr)
    return False
