import contextlib
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._programs import AS_TEXT, ERROR_MARK, Dimension, Location, ask, raise_for, start, warn
from ._progress import Display
from ._samples import Samples, folder_of
from ._session import Session
from ._workload import Content, Workload, source_of

PROGRESS_MARK = "progress: "
NO_REFITS_MARK = "tuning goes on without refits"


def devices() -> dict[str, Any]:
    """What `runnel devices --json` prints."""
    return dict(ask("devices", None))


@contextlib.contextmanager
def kept_in(folder: Path, source: str | Content) -> Iterator[Location]:
    """Exports and the window need the model again, so it stays with a session that has taken it."""
    if isinstance(source, str):
        yield source
        return
    file, log = source.place_in(folder), folder / "log.jsonl"
    is_new, had_folder, had_log = not file.exists(), folder.exists(), log.exists()
    folder.mkdir(parents=True, exist_ok=True)
    file.write_bytes(source.data)
    try:
        yield file
    except BaseException:
        # An earlier session's log names the file that it began with.
        if is_new and (had_log or not log.exists()):
            file.unlink()
        if not had_folder and not log.exists():
            folder.rmdir()
        raise


def follow(process: Any, display: Display | None) -> str:
    """Passes on what the program reports until it ends. Gives what it said after its last progress."""
    last_words: list[str] = []
    has_failed = False
    for line in process.stderr:
        has_failed |= line.startswith(ERROR_MARK)
        if line.startswith(PROGRESS_MARK) and not has_failed:
            last_words.clear()
            if display:
                display.progress(line.removeprefix(PROGRESS_MARK).rstrip())
            continue
        last_words.append(line)
        if display and not has_failed:
            display.notice(line.rstrip())
        elif line.startswith(NO_REFITS_MARK):
            warn(line, depth=1)
    return "".join(last_words)


def tune(
    workload: Workload,
    session: Location,
    *,
    time: float | None = None,
    trials: int | None = None,
    target: str = "auto",
    dims: Mapping[str, Dimension] | None = None,
    typical: Mapping[str, Sequence[int]] | None = None,
    threads: int | None = None,
    precision: str | None = None,
    tolerance: float | None = None,
    samples: Samples | None = None,
    progress: bool = True,
    **settings: Any,
) -> Session:
    """Tunes a workload, or resumes the session in that folder, as `runnel tune` does.

    The workload is a path, an `onnx.ModelProto`, an operator, or the text of an expression file. A dimension
    is a size, or a pair of the lowest and the highest. Every other flag of the command is a keyword too, such
    as `search="evolutionary"`, `refine=False` or `from_=["earlier"]`.

    A `tolerance` needs `samples`: a list of real inputs, each as `Model.run` takes them, or their folder.

    Ctrl+C raises `KeyboardInterrupt` once every trial is saved.
    """
    settings |= {"session": session, "time": time, "trials": trials, "target": target, "threads": threads}
    settings |= {"dims": dims, "typical": typical, "precision": precision, "mark_progress": True}
    pipes = {"stdout": subprocess.DEVNULL, **AS_TEXT}
    display = Display() if progress else None
    # In a session of its own, the program gets Ctrl+C from here alone. A second one would end it at once.
    with (
        folder_of(samples) as sampled,
        kept_in(Path(session), source_of(workload)) as subject,
        start(
            "tune",
            subject,
            settings | {"tolerance": tolerance, "samples": sampled},
            start_new_session=True,
            **pipes,
        ) as process,
    ):
        try:
            last_words = follow(process, display)
        except BaseException:
            process.send_signal(signal.SIGINT)
            follow(process, display)
            process.wait()
            raise
        if process.wait() != 0:
            raise_for(process.returncode, last_words)
    tuned = Session(session)
    if display:
        display.notice(tuned.summary()["summary"])
    return tuned
