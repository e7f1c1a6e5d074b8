"""Which arguments and files of a command are code, and how a named level stays one piece of text there."""

import re
import shlex
from collections.abc import Sequence

FIELD_MARK = "\0"
_SHELL = r"(?:ba|da|a|k|mk|z)?sh"
_INTERPRETERS = (  # a program, the option that introduces its code, and that code's language
    (_SHELL, r"-[a-zA-Z]*c[a-zA-Z]*$", "sh"),
    (r"t?csh|fish|(?:python|pypy)[\d.]*w?|py", r"-[bBdEfiIlOPqsSuv]*c", "code"),
    (r"perl|ruby|node|rscript|julia|lua|octave|gnuplot|matlab", r"-[lnpw]*[eE]|--eval|-batch|-r$", "code"),
)
_COMMON_WORDS = r"eval|watch|parallel"  # after an option, these are its value
_RELAYS = (  # a program, and the option after which it hands its arguments to a shell that we cannot see
    (r"ssh|rsh|plink|wsl|bsub|xargs|[gm]?awk|powershell", ""),
    (r"cmd", r"(?i)/[ck]"),
    (r"pwsh", r"(?i)-c"),
    (r"su|runuser|sg|flock|script", r"-\w*c$|--command"),
    (r"sbatch", r"--wrap"),
    (_COMMON_WORDS, ""),
    (r"env", r"-S|--split-string"),
)
_FED_TO_A_SHELL = re.compile(rf"\|\s*(\S*/)?({_SHELL}|ssh|xargs)\b|(?<![\w.]){_SHELL}\s[^\n]*<<")
_PLAIN = re.compile(r"[\w.+:/-]+")
_PLAIN_IN_QUOTES = re.compile(r"[\w.+:/,=#@()\[\] -]*")
_CLOSERS = {"'": "'", '"': '"', "`": "`", "$'": "'", "${": "}", "$(": ")", "$((": ")", "(": ")", "#": "\n"}
_OPENERS = r"\\.|\$\(\(|\$[({]|`"
_IN_DOUBLE_QUOTES = re.compile(_OPENERS, re.DOTALL)
_UNQUOTED = re.compile(_OPENERS + r"""|\$'|['"(]|(?<![^\s;&|])#|<<<|<<-?[ \t]*['"\\]?([\w-]+)['"]?""", re.DOTALL)


def argument_languages(command: Sequence[str]) -> list[str]:
    """For each argument: `sh`, `code`, `relayed`, `batch`, `sh file`, or nothing if no program parses it."""
    languages = [""] * len(command)
    for start, word in enumerate(command):
        if languages[start] or (start and command[start - 1].startswith("-") and re.fullmatch(_COMMON_WORDS, word)):
            continue
        program, later = re.split(r"[/\\]", word)[-1].lower().removesuffix(".exe"), range(start + 1, len(command))
        if not start and program.endswith((".bat", ".cmd")):
            languages[1:] = ["batch"] * len(later)
        for name, option in _RELAYS:
            if re.fullmatch(name, program):
                first = next((index for index in later if re.match(option, command[index])), len(command))
                languages[first:] = ["relayed"] * (len(command) - first)
        for name, option, language in _INTERPRETERS:
            introduced = False
            for index in later if re.fullmatch(name, program) else ():
                found = None if introduced else re.match(option, command[index])
                if found and found.end() == len(command[index]):
                    introduced = True
                elif found or not (
                    command[index].startswith(("-", "+"))
                    or re.fullmatch(r"[-+][a-z]*[oO]|-[WX]|--rcfile", command[index - 1])
                ):
                    languages[index] = language if found or introduced else "sh file" * (language == "sh")
                    break
    return languages


def file_language(name: str, text: str) -> str:
    if re.match(rf"#!.*\b{_SHELL}\b", text):
        return "sh"
    if name.lower().endswith((".bat", ".cmd", ".ps1", ".csh", ".fish")) or re.match(r"#!.*\b(t?csh|fish|pwsh)\b", text):
        return "code"
    return "sh" if re.search(rf"\.({_SHELL}|sbatch|slurm|pbs)$", name) else ""


def contexts(text: str, language: str) -> list[str]:
    """For each FIELD_MARK in the text, the kind of place where it stands, which `protect` takes."""
    if language == "sh":
        return _shell_contexts(text)
    if language != "code":
        return [{"": "", "batch": "quoted"}.get(language, "unknown")] * text.count(FIELD_MARK)
    pieces = re.findall(r"""'[^'\n]*'|"[^"\n]*"|\0""", text)
    return ["quoted" if len(piece) > 1 else "unknown" for piece in pieces for _ in range(piece.count(FIELD_MARK))]


def protect(level: str, context: str) -> str:
    """The level as it must be written to be read back unchanged. ValueError if that cannot be made sure."""
    if not context or _PLAIN.fullmatch(level) or (context == "quoted" and _PLAIN_IN_QUOTES.fullmatch(level)):
        return level
    if context == "word":
        return shlex.quote(level)
    if context == "'":
        return level.replace("'", "'\\''")
    if context == '"':
        return re.sub(r'([\\"$`])', r"\\\1", level)
    raise ValueError(
        f"the level {level!r} would be read as code there; "
        "give it to the program as an argument of its own, or read it from inputs.json"
    )


def _shell_contexts(text: str) -> list[str]:
    """Follows the quotes, substitutions, comments and here-documents of a POSIX shell, a command line at a time."""
    found: list[str] = []
    line: list[str] = []
    opened: list[str] = []
    documents: list[str] = []
    start = stage = at = 0  # where the line begins, and its present command
    text += "\n"
    while at < len(text):
        inner, letter = opened[-1] if opened else "", text[at]
        tokens = _IN_DOUBLE_QUOTES if inner in ('"', "`", "$'") else _UNQUOTED
        token = None if inner in ("'", "#") else tokens.match(text, at)
        at += 1
        if letter == FIELD_MARK:
            known = set(opened) <= {"'", '"', "$(", "("} and not text.endswith(("$", "\\"), 0, at - 1)
            known = known and not _parsed_again(text[stage:at])
            line.append("quoted" if inner == "#" else "unknown" if not known else inner.strip("$(") or "word")
        elif inner and letter == _CLOSERS[inner]:
            opened.pop()
            at -= inner == "#"
        elif token and not token[0].endswith(FIELD_MARK):
            at = token.end()
            opened += ["$((", "("] if token[0] == "$((" else [token[0]] * (token[0] in _CLOSERS)
            documents += filter(None, token.groups() if "$((" not in opened else ())
        elif letter in ";|&" and not opened:
            stage = at if letter != "&" or text[at - 2] == "&" else stage
        elif letter == "\n":
            header = text[start:at]
            while documents:
                end = re.compile(rf"^\t*{documents.pop(0)}$|\Z", re.MULTILINE).search(text, at)
                assert end is not None
                line += ["unknown" if _parsed_again(header) else "quoted"] * text.count(FIELD_MARK, at, end.end())
                at = end.end()
            if not opened:
                found += ["unknown"] * len(line) if _FED_TO_A_SHELL.search(header) else line
                line, start, stage = [], at, at
    return found + ["unknown"] * (text.count(FIELD_MARK) - len(found))


def _parsed_again(line: str) -> bool:
    words = re.findall(r"""[^\s;|&()'"`]+""", line)
    return bool({"sh", "code", "relayed"}.intersection(argument_languages([*words, ""])))
