"""The record of a GPU check: which steps are done, what they found, and the files that carry both."""

import json
import os
import shutil
import signal
import subprocess
import tarfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

NEEDS_GPU = 77
GRACE_S = 10
WAITING = "waiting"

REHEARSAL = (
    "**This is a rehearsal.** No GPU took part: a stand-in played the driver, kernels ran on the host, "
    "and PyTorch ran on the CPU. Every time in a table is invented or says nothing of a GPU."
)


@dataclass
class Ending:
    """How a command ended. `status` is None if it was stopped at its time limit."""

    status: int | None
    output: str
    errors: str


@dataclass
class Step:
    title: str
    verdict: str  # passed, skipped, waiting or FAILED
    seconds: float
    note: str = ""
    lines: list[str] = field(default_factory=list)


class Report:
    """It works in `work`, which lasts as long as the build, and copies all to `folder` after each step.

    A later call takes the steps up from either place, so it goes on even if only one of the two was kept.
    """

    def __init__(self, folder: Path, work: Path, is_rehearsal: bool) -> None:
        self.folder, self.work, self.is_rehearsal = folder, work, is_rehearsal
        self.sessions = work / "sessions"
        self.facts: list[str] = []
        self.steps: dict[str, Step] = {}
        self.identity = ""
        for place in (folder, self.sessions):
            place.mkdir(parents=True, exist_ok=True)

    @property
    def archive(self) -> Path:
        return self.folder / ("rehearsal-sessions.tar.gz" if self.is_rehearsal else "sessions.tar.gz")

    def resume(self, identity: str, anew: bool) -> None:
        """Takes up what an earlier call did with the same programs, GPU and flags, and drops the rest."""
        self.identity = identity
        for place in () if anew else (self.work, self.folder):
            stored = place / "progress.json"
            progress = json.loads(stored.read_text()) if stored.exists() else {}
            if progress.get("identity") != identity:
                continue
            self.steps = {step["title"]: Step(**step) for step in progress["steps"]} | self.steps
            if place == self.folder and self.archive.exists():
                self.unpack_sessions()
            return
        shutil.rmtree(self.sessions)
        self.sessions.mkdir()

    def unpack_sessions(self) -> None:
        with tarfile.open(self.archive) as archive:
            for member in archive:
                log, content = self.sessions / member.name, archive.extractfile(member)
                if content and self.sessions.resolve() in log.resolve().parents:
                    log.parent.mkdir(parents=True, exist_ok=True)
                    log.write_bytes(content.read())

    def is_done(self, title: str) -> bool:
        return title in self.steps and self.steps[title].verdict not in ("FAILED", WAITING)

    @property
    def failed(self) -> bool:
        return any(step.verdict == "FAILED" for step in self.steps.values())

    def run(self, title: str, command: Sequence[object], limit_s: float) -> Ending:
        """At the limit the command is interrupted, so that Runnel saves its trials, and then killed."""
        words = [str(word) for word in command]
        try:
            process = subprocess.Popen(
                words,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            ending = Ending(1, "", str(error))
        else:
            ending = wait_for(process, limit_s)
        with (self.work / "steps.log").open("a") as log:
            log.write(f"\n== {title}\n{' '.join(words)}\n{ending.output}{ending.errors}")
        return ending

    def add(self, step: Step) -> None:
        self.steps[step.title] = step
        print("\n".join([headline(step), *step.lines]), flush=True)
        self.write()

    def write(self) -> None:
        lines = ["# GPU check" + (": a rehearsal" if self.is_rehearsal else ""), ""]
        lines += [REHEARSAL, ""] if self.is_rehearsal else []
        lines += (
            [f"- {fact}" for fact in self.facts] + [""] + [headline(step) for step in self.steps.values()]
        )
        for step in self.steps.values():
            lines += ["", f"## {step.title}", "", *step.lines] if step.lines else []
        replace(self.folder / "report.md", "\n".join(lines) + "\n")
        if (self.work / "steps.log").exists():
            shutil.copy(self.work / "steps.log", self.folder)
        if not self.identity:
            return
        draft = self.archive.with_suffix(".part")
        with tarfile.open(draft, "w:gz") as archive:
            for file in sorted([*self.sessions.rglob("log.jsonl"), *self.sessions.rglob("*.cu")]):
                archive.add(file, file.relative_to(self.sessions))
        draft.replace(self.archive)
        progress = {"identity": self.identity, "steps": [asdict(step) for step in self.steps.values()]}
        for place in (self.work, self.folder):
            replace(place / "progress.json", json.dumps(progress, indent=1))


def wait_for(process: "subprocess.Popen[str]", limit_s: float) -> Ending:
    try:
        output, errors = process.communicate(timeout=limit_s)
        return Ending(process.returncode, output, errors)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGINT)
        try:
            return Ending(None, *process.communicate(timeout=GRACE_S))
        except subprocess.TimeoutExpired:
            return Ending(None, "", "It did not heed the interrupt.")
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


def step_from(title: str, ending: Ending, started: float) -> Step:
    seconds = time.perf_counter() - started
    if ending.status == 0:
        return Step(title, "passed", seconds)
    if ending.status == NEEDS_GPU:
        return Step(title, "skipped", seconds, "there is no GPU")
    return Step(title, "FAILED", seconds, "it ran out of time" if ending.status is None else "see steps.log")


def headline(step: Step) -> str:
    return f"- {step.title}: {step.verdict}{', ' if step.note else ''}{step.note} ({step.seconds:.0f} s)"


def replace(path: Path, text: str) -> None:
    draft = path.with_suffix(".part")
    draft.write_text(text)
    draft.replace(path)
