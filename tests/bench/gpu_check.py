"""On a GPU server: build offline from the kit, check results, race PyTorch, and collect timings.

It needs only CUDA, CMake, Ninja, a C++20 compiler and PyTorch. The most valuable steps come first, the report
in FOLDER is rewritten after each, and a second call goes on where the first stopped.
"""

import argparse
import hashlib
import importlib.metadata
import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from gpu_report import NEEDS_GPU, Ending, Report, Step, step_from

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build-gpu"
RUNNEL = BUILD / "bin" / "runnel"
TESTS = BUILD / "bin" / "real_gpu_test"
PYTHON = [sys.executable, "-B"]

PRECISIONS = ["float32", "float16", "tf32"]
SANITIZER_S = 25
FEWEST_TRAINING_S = 20
# Its first generated task is small enough to emulate.
REHEARSAL_SEED = 12
# Under gVisor, in a MIG slice or beside another tool, the sanitizer cannot attach to the GPU.
REFUSAL = re.compile(
    r"^=+ .*(not supported|failed to initiali[sz]e|unsupported).*", re.IGNORECASE | re.MULTILINE
)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev gpu-check", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=BUILD / "report")
    parser.add_argument("--time", type=float, default=8, help="seconds of tuning for each operator")
    parser.add_argument("--all", action="store_true", help="the whole operator suite instead of four")
    parser.add_argument(
        "--networks", nargs="+", default=[], metavar="NAME", help="race these beside resnet50"
    )
    parser.add_argument(
        "--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS, help="of the operators"
    )
    parser.add_argument("--network-time", type=float, default=100, help="seconds of tuning for each network")
    parser.add_argument("--minutes", type=float, default=8, help="collect timings until this call is so old")
    parser.add_argument("--anew", action="store_true", help="forget what earlier calls did")
    parser.add_argument(
        "--rehearse", action="store_true", help="with a stand-in for the GPU, on tiny workloads"
    )
    return parser.parse_args()


def configure_command(is_rehearsal: bool) -> list[object]:
    if importlib.util.find_spec("torch") is None:
        sys.exit(f"{sys.executable} has no PyTorch, which the races and the cost model need")
    if not (ROOT / "gpu-kit").is_dir():
        sys.exit("There is no gpu-kit/. Run ./dev gpu-kit on Debian 12, and copy the folder here.")
    settings = {
        "RUNNEL_HEADLESS": "ON",
        "RUNNEL_KIT": ROOT / "gpu-kit",
        "RUNNEL_WERROR": "ON" if is_rehearsal else "OFF",
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_FLAGS_RELEASE": "-O2",
        "CMAKE_UNITY_BUILD": "ON",
        "RUNNEL_TRAINER_PYTHON": sys.executable,
    }
    # A folder that an earlier release configured for Make cannot be switched over.
    if (BUILD / "Makefile").exists():
        shutil.rmtree(BUILD / "CMakeFiles")
        for name in ("Makefile", "CMakeCache.txt"):
            (BUILD / name).unlink()
    command: list[object] = ["cmake", "-G", "Ninja", "-S", ROOT, "-B", BUILD]
    return command + [f"-D{name}={value}" for name, value in settings.items()]


class Check:
    def __init__(self, flags: argparse.Namespace) -> None:
        self.flags = flags
        self.started = time.perf_counter()
        self.report = Report(flags.folder, BUILD / "check", flags.rehearse)
        first = "tiny_resnet" if flags.rehearse else "resnet50"
        self.networks = list(dict.fromkeys([first, *flags.networks]))
        # Only Runnel's programs meet the stand-ins. PyTorch would take them for a GPU.
        stand_ins = BUILD / "tests" / "stand-in"
        path = f"LD_LIBRARY_PATH={stand_ins}:{stand_ins}/emulation:{os.environ.get('LD_LIBRARY_PATH', '')}"
        self.launcher = ["env", path.rstrip(":")] if flags.rehearse else []

    def attempt(self, title: str, command: Sequence[object], limit_s: float) -> tuple[Step, Ending]:
        started = time.perf_counter()
        ending = self.report.run(title, command, limit_s)
        return step_from(title, ending, started), ending

    def build(self) -> bool:
        targets = ["runnel", "runnel-bench", "real_gpu_test"] + (["stand_ins"] if self.flags.rehearse else [])
        compile_all = ["cmake", "--build", BUILD, "-j", len(os.sched_getaffinity(0)), "--target", *targets]
        for title, command in (("Configure", configure_command(self.flags.rehearse)), ("Build", compile_all)):
            self.report.add(self.attempt(title, command, 3600)[0])
            if self.report.failed:
                return False
        return True

    def find_gpu(self) -> bool:
        step, ending = self.attempt("Find the GPU", [*self.launcher, RUNNEL, "devices", "--json"], 60)
        devices = json.loads(ending.output) if ending.status == 0 else {}
        if devices.get("auto") == "cpu":
            step.verdict, step.note = "skipped", f"{devices['why_no_gpu']}; the rest needs a GPU"
        if step.verdict == "passed":
            device = devices["devices"][0]["device"]
            self.report.facts.append(device)
            self.report.is_rehearsal |= device.startswith("Stand-in")
            budgets = [self.flags.time, self.flags.all, self.flags.network_time]
            programs = [hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in (RUNNEL, TESTS)]
            self.report.resume(json.dumps([device, *programs, *budgets]), self.flags.anew)
        self.report.add(step)
        return step.verdict == "passed"

    def check_results(self) -> None:
        sizes = [1, 1] if self.flags.rehearse else []
        if not self.report.is_done("Right results"):
            self.report.add(self.attempt("Right results", [*self.launcher, TESTS, *sizes], 600)[0])
        sanitizer = shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer")
        refusal = "" if sanitizer else "there is no compute-sanitizer"
        for tool in ("memcheck", "racecheck"):
            title = f"Right results under {tool}"
            if self.report.is_done(title):
                continue
            if refusal:
                self.report.add(Step(title, "skipped", 0, refusal))
                continue
            options = ["--tool", tool, "--error-exitcode", 1, "--target-processes", "application-only"]
            step, ending = self.attempt(
                title, [*self.launcher, sanitizer, *options, TESTS, 2, 0], SANITIZER_S
            )
            if found := REFUSAL.search(ending.output + ending.errors):
                refusal = f"the sanitizer refuses the device: {found[0].lstrip('= ')}"
                step.verdict, step.note = "skipped", refusal
            elif ending.status is None and not re.search(r"^(=+ (Invalid|Error)|FAIL)", ending.output, re.M):
                step.verdict, step.note = "skipped", f"it found nothing in the {SANITIZER_S} s that it had"
            self.report.add(step)

    def race(self, title: str, script: str, seconds: float, workloads: int, *arguments: object) -> None:
        """A process of its own keeps a fault in PyTorch, or on the GPU, from ending the check."""
        if self.report.is_done(title):
            return
        setting = {"runnel": RUNNEL, "sessions": self.report.sessions, "seconds": seconds}
        as_json = json.dumps(
            setting | {"launcher": self.launcher, "rehearses": self.flags.rehearse}, default=str
        )
        step, ending = self.attempt(
            title, [*PYTHON, HERE / script, as_json, *arguments], workloads * (seconds + 300)
        )
        step.lines = ending.output.splitlines()
        self.report.add(step)

    def collect_timings(self) -> None:
        """It takes the time that is left, and each later call adds to what it found."""
        folder = self.report.sessions / "training"
        sizes = (
            ["--tasks", 1, "--trials", 4, "--seed", REHEARSAL_SEED]
            if self.flags.rehearse
            else ["--trials", 32]
        )
        command = [*self.launcher, RUNNEL, "model", "collect", "--target", "cuda", "--passes", 0, *sizes]
        left_s = 60 * self.flags.minutes - (time.perf_counter() - self.started) - 5
        limit_s = 600 if self.flags.rehearse else max(left_s, FEWEST_TRAINING_S)
        step, ending = self.attempt("Timings for training", [*command, "--output", folder], limit_s)
        timings = sum(log.read_text().count('"status":"ok"') for log in folder.glob("*/log.jsonl"))
        if ending.status in (0, None):
            step.verdict, step.note = "passed" if timings > 0 else "FAILED", f"{timings} timings so far"
        self.report.add(step)

    def run(self) -> int:
        self.report.facts.append(f"PyTorch {importlib.metadata.version('torch')}")
        folders = {name: BUILD / "networks" / name for name in self.networks}
        # Exporting a network takes as long as the build does, and little of its cores.
        exports = [
            subprocess.Popen([*PYTHON, HERE / "network_suite.py", folder, "1"], stderr=subprocess.DEVNULL)
            for folder in folders.values()
            if not (folder / "expected.npy").exists()
        ]
        try:
            if not (self.build() and self.find_gpu()):
                return 1 if self.report.failed else NEEDS_GPU
            self.check_results()
            for export in exports:
                export.wait()
        finally:
            for export in exports:
                export.kill()

        races = [(f"{name} tuned and raced", folder) for name, folder in folders.items()]
        self.race(races[0][0], "gpu_networks.py", self.flags.network_time, 1, races[0][1])
        count = 15 if self.flags.all else 4
        for precision in self.flags.precisions:
            title = f"Operators in {precision} tuned and raced"
            self.race(title, "gpu_operators.py", self.flags.time, count, count, precision)
        for title, folder in races[1:]:
            self.race(title, "gpu_networks.py", self.flags.network_time, 1, folder)
        self.collect_timings()
        return 1 if self.report.failed else 0


if __name__ == "__main__":
    # Ending by an exception stops the step under way too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    check = Check(parse_flags())
    try:
        sys.exit(check.run())
    finally:
        check.report.write()
