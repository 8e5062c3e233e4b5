"""Starts the programs that lie in the package. They do all the compiling and tuning."""

import json
import numbers
import os
import signal
import subprocess
import sys
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from . import _core
from ._errors import Error, InputError, RunnelWarning

# In an editable install, the compiled parts lie apart from these sources.
PROGRAMS = Path(_core.__file__).with_name("bin")
ERROR_MARK = "runnel: "
BAD_INPUT = 2
INTERRUPTED = (130, -signal.SIGINT)
AS_TEXT = {"stderr": subprocess.PIPE, "encoding": "utf-8", "errors": "replace"}

Location = str | os.PathLike[str]
Subject = Location | list[Location] | None
Dimension = int | tuple[int, int] | range | str


def environment() -> dict[str, str]:
    """It leads the programs to this Python's PyTorch, NVRTC and ONNX Runtime."""
    return {"RUNNEL_PYTHON": sys.executable, **os.environ}


def dimension_text(size: Any) -> str:
    if isinstance(size, str | numbers.Number):
        return str(size)
    ends = (size.start, size.stop - 1) if isinstance(size, range) else size
    return "..".join(map(str, ends))


def flags_for(settings: Mapping[str, Any]) -> Iterator[str]:
    """Keywords as the command line's flags: `task_time=5` is `--task-time=5`, and a list repeats its flag."""
    for keyword, value in settings.items():
        flag = keyword.strip("_").replace("_", "-")
        if value is None:
            continue
        if flag == "dims":
            yield from (f"--dim={name}={dimension_text(size)}" for name, size in value.items())
        elif flag == "typical":
            for name, sizes in value.items():
                listed = [sizes] if isinstance(sizes, str | numbers.Number) else sizes
                yield f"--typical={name}={','.join(map(str, listed))}"
        elif isinstance(value, bool):
            yield f"--{flag}={str(value).lower()}"
        else:
            for each in value if isinstance(value, list | tuple) else [value]:
                text = os.fspath(each) if isinstance(each, os.PathLike) else str(each)
                # Only as one word does the value of an unknown flag not pass for the workload.
                yield from [f"--{flag}={text}"] if text else [f"--{flag}", ""]


def start(command: str, subject: Subject, settings: Mapping[str, Any], **how: Any) -> Any:
    words: list[str | os.PathLike[str]] = [PROGRAMS / "runnel", command, *flags_for(settings)]
    if subject is not None:
        words += ["--", *(subject if isinstance(subject, list) else [subject])]
    return subprocess.Popen(words, stdin=subprocess.DEVNULL, env=environment(), **how)


def raise_for(status: int, errors: str) -> NoReturn:
    """`errors` is what the program wrote to its standard error."""
    if status in INTERRUPTED:
        raise KeyboardInterrupt
    _, mark, message = f"\n{errors}".partition(f"\n{ERROR_MARK}")
    text = (message if mark else errors).strip().removesuffix("\nRun with --help for more information.")
    if status < 0:
        text = f"runnel ended with signal {-status} ({signal.strsignal(-status)})\n{text}".strip()
    raise (InputError if status == BAD_INPUT else Error)(text) from None


def warn(text: str, depth: int = 0) -> None:
    """It points at whoever called the caller, or `depth` frames further out."""
    if text.strip():
        warnings.warn(text.strip(), RunnelWarning, stacklevel=3 + depth)


def ask(command: str, subject: Subject, **settings: Any) -> Any:
    """Runs a command to its end, and gives its JSON."""
    with start(command, subject, {**settings, "json": True}, stdout=subprocess.PIPE, **AS_TEXT) as process:
        output, errors = process.communicate()
    if process.returncode != 0:
        raise_for(process.returncode, errors)
    warn(errors, depth=1)
    return json.loads(output)


def become(program: str) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execve(PROGRAMS / program, [program, *sys.argv[1:]], environment())


def run_command_line() -> NoReturn:
    become("runnel")


def run_worker() -> NoReturn:
    become("runnel-worker")
