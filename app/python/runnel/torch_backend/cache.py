"""Keeps tuning sessions for later processes. It holds neither weights nor code."""

import contextlib
import fcntl
import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from .._programs import Location, warn


def digest_of(session: Path) -> bytes:
    return hashlib.sha256((session / "log.jsonl").read_bytes()).hexdigest().encode()


def is_whole(session: Path) -> bool:
    """Whether its tuning came to an end, and its log is still the one that this left."""
    try:
        return (session / "finished").read_bytes() == digest_of(session)
    except OSError:
        return False


def make_once(session: Path, tune_into: Callable[[Path], object]) -> None:
    """Of the processes that meet a graph at once, one does the work, and the others find it done."""
    session.parent.mkdir(parents=True, exist_ok=True)
    with open(session.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_whole(session):
            shutil.rmtree(session, ignore_errors=True)
            session.mkdir()
            tune_into(session)
            (session / "finished").write_bytes(digest_of(session))


@contextlib.contextmanager
def cached_session(cache: Location, key: bytes, tune_into: Callable[[Path], object]) -> Iterator[Path]:
    """The folder of the session for this key. Nothing is written to a cache that has it."""
    session = Path(cache, hashlib.sha256(key).hexdigest()[:24], "session")
    with contextlib.ExitStack() as stack:
        try:
            if not is_whole(session):
                make_once(session, tune_into)
        except OSError as error:
            warn(f"Runnel tunes for this process alone, since it cannot write its cache: {error}")
            session = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            tune_into(session)
        yield session
