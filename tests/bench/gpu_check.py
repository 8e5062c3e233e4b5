"""On a GPU server: build offline from the kit, check results, race PyTorch, and collect timings.

It needs only CUDA, CMake, Ninja, a C++20 compiler and PyTorch. The most valuable steps come first, the report
in FOLDER is rewritten after each, and a second call goes on where the first stopped.
"""

import argparse
import contextlib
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

from gpu_report import GRACE_S, NEEDS_GPU, WAITING, Ending, Report, Step, step_from

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build-gpu"
RUNNEL = BUILD / "bin" / "runnel"
TESTS = BUILD / "bin" / "real_gpu_test"
PYTHON = [sys.executable, "-B"]

PARTS = ["results", "sanitizers", "networks", "python", "operators", "training"]
# How many operators each has, without and with --all.
PRECISIONS = {"float32": (5, 19), "float16": (5, 19), "quantised": (2, 2), "tf32": (4, 15)}
RESULTS_S = 150
SANITIZER_S = 25
PYTHON_S = 120
# What a race may take beyond its tuning.
NETWORK_EXTRA_S = 180
OPERATOR_EXTRA_S = 30
# No step starts with less than this, beyond its tuning.
FEWEST_S = 20
PYTHON_SUITES = ["real_gpu", "torch_gpu"]
NOTHING_COLLECTED = 5  # A status of pytest's.
# The lines of real_gpu_test that the report repeats.
RESULT = re.compile(r"FAIL|\d+ of \d+ cases")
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
    parser.add_argument("--all", action="store_true", help="also race the short operators")
    parser.add_argument(
        "--networks", nargs="+", default=[], metavar="NAME", help="race these beside resnet50"
    )
    parser.add_argument(
        "--precisions", nargs="+", choices=PRECISIONS, default=list(PRECISIONS), help="of the operators"
    )
    parser.add_argument("--network-time", type=float, default=100, help="seconds of tuning for each network")
    parser.add_argument("--minutes", type=float, default=15, help="the most that this call takes")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="take just these steps")
    parser.add_argument("--anew", action="store_true", help="forget what earlier calls did")
    parser.add_argument(
        "--rehearse", action="store_true", help="with a stand-in for the GPU, on tiny workloads"
    )
    return parser.parse_args()


def configure_command(is_rehearsal: bool) -> list[object]:
    torch = importlib.util.find_spec("torch")
    if torch is None or torch.origin is None:
        sys.exit(f"{sys.executable} has no PyTorch, which the races and the cost model need")
    # pip keeps LibTorch in the package, and conda in the environment.
    package = Path(torch.origin).parent
    libtorch = package if (package / "include" / "ATen").is_dir() else Path(sys.base_prefix)
    if not (ROOT / "gpu-kit").is_dir():
        sys.exit("There is no gpu-kit/. Run ./dev gpu-kit on Debian 12, and copy the folder here.")
    settings = {
        "RUNNEL_HEADLESS": "ON",
        "RUNNEL_KIT": ROOT / "gpu-kit",
        "RUNNEL_WERROR": "ON" if is_rehearsal else "OFF",
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_FLAGS_RELEASE": "-O2",
        "CMAKE_UNITY_BUILD": "ON",
        "RUNNEL_LIBTORCH": libtorch,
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
        self.exports: list[subprocess.Popen[bytes]] = []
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

    def left_s(self) -> float:
        """Ending a step, and writing the report, need a little time too."""
        return float(60 * self.flags.minutes - (time.perf_counter() - self.started) - GRACE_S)

    def time_for(self, title: str, wanted_s: float, tuning_s: float = 0) -> float | None:
        """A step gets half of the call at most, so that a hang leaves time for others. None passes it by."""
        if self.report.is_done(title):
            return None
        if self.flags.rehearse:  # Emulated kernels keep to no budget.
            return 600
        limit_s = min(wanted_s, 30 * self.flags.minutes, self.left_s())
        if limit_s < tuning_s + FEWEST_S:
            self.report.add(Step(title, WAITING, 0, "it needs another call, or more --minutes"))
            return None
        return float(limit_s)

    def check_results(self) -> None:
        if limit_s := self.time_for("Right results", RESULTS_S):
            sizes = ["--seeds", 1, "--networks", 1] if self.flags.rehearse else []
            command = [*self.launcher, TESTS, *sizes, "--sources", self.report.sessions / "faults"]
            step, ending = self.attempt("Right results", command, limit_s)
            step.lines = [f"- {line}" for line in ending.output.splitlines() if RESULT.match(line)]
            self.report.add(step)

    def check_under_sanitizers(self) -> None:
        sanitizer = shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer")
        refusal = "" if sanitizer else "there is no compute-sanitizer"
        for tool in ("memcheck", "racecheck"):
            title = f"Right results under {tool}"
            if self.time_for(title, SANITIZER_S) is None:
                continue
            if refusal:
                self.report.add(Step(title, "skipped", 0, refusal))
                continue
            options = ["--tool", tool, "--error-exitcode", 1, "--target-processes", "application-only"]
            tests = [TESTS, "--seeds", 2, "--networks", 0, "--sources", self.report.sessions / tool]
            step, ending = self.attempt(title, [*self.launcher, sanitizer, *options, *tests], SANITIZER_S)
            if found := REFUSAL.search(ending.output + ending.errors):
                refusal = f"the sanitizer refuses the device: {found[0].lstrip('= ')}"
                step.verdict, step.note = "skipped", refusal
            elif ending.status is None and not re.search(r"^(=+ (Invalid|Error)|FAIL)", ending.output, re.M):
                step.verdict, step.note = "skipped", f"it found nothing in the {SANITIZER_S} s that it had"
            self.report.add(step)

    def check_python(self) -> None:
        """The kit's wheel is installed beside the build, so the server's own packages stay as they are."""
        title, site = "Python with PyTorch's GPU tensors", BUILD / "site"
        if (limit_s := self.time_for(title, PYTHON_S)) is None:
            return
        install = [
            *PYTHON,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-index",
            "--no-deps",
            "--upgrade",
            "--target",
            site,
        ]
        if self.report.run("Install the wheel", [*install, "-f", ROOT / "gpu-kit", "runnel"], 60).status != 0:
            self.report.add(Step(title, "skipped", 0, "the kit has no wheel for this Python"))
            return
        suites = [ROOT / "tests" / "python" / f"{name}_test.py" for name in PYTHON_SUITES]
        tests = ["env", f"PYTHONPATH={site}", *PYTHON, "-m", "pytest", "-q", "-rfs", "-p", "no:cacheprovider"]
        step, ending = self.attempt(title, [*tests, *suites], limit_s)
        summary = ending.output.strip().rpartition("\n")[2]
        if ending.status is not None:
            step.note = summary or ending.errors.strip()
        if ending.status in (0, NOTHING_COLLECTED) and "passed" not in summary:
            step.verdict = "skipped"
        self.report.add(step)

    def race(self, title: str, command: Sequence[object], seconds: float, count: int, extra_s: float) -> None:
        """`command` is a script and its arguments. It tunes `count` workloads, for `seconds` each."""
        if (limit_s := self.time_for(title, count * (seconds + extra_s), count * seconds)) is None:
            return
        setting = {"runnel": RUNNEL, "sessions": self.report.sessions, "seconds": seconds}
        told = json.dumps(
            setting | {"launcher": self.launcher, "rehearses": self.flags.rehearse}, default=str
        )
        step, ending = self.attempt(title, [*PYTHON, HERE / str(command[0]), told, *command[1:]], limit_s)
        step.lines = ending.output.splitlines()
        self.report.add(step)

    def race_networks(self) -> None:
        for export in self.exports:
            # The race of a network that is not there by then says so.
            with contextlib.suppress(subprocess.TimeoutExpired):
                export.wait(NETWORK_EXTRA_S)
        for name in self.networks:
            command = ["gpu_networks.py", BUILD / "networks" / name]
            self.race(f"{name} tuned and raced", command, self.flags.network_time, 1, NETWORK_EXTRA_S)

    def race_operators(self) -> None:
        extent = "tiny" if self.flags.rehearse else "all" if self.flags.all else "long"
        for precision in self.flags.precisions:
            title, count = f"Operators in {precision} tuned and raced", PRECISIONS[precision][self.flags.all]
            self.race(
                title, ["gpu_operators.py", extent, precision], self.flags.time, count, OPERATOR_EXTRA_S
            )

    def collect_timings(self) -> None:
        """It takes the time that is left, and each later call adds to what it found."""
        folder = self.report.sessions / "training"
        sizes = (
            ["--tasks", 1, "--trials", 4, "--seed", REHEARSAL_SEED]
            if self.flags.rehearse
            else ["--trials", 32]
        )
        command = [*self.launcher, RUNNEL, "model", "collect", "--target", "cuda", "--passes", 0, *sizes]
        limit_s = 600 if self.flags.rehearse else self.left_s()
        if limit_s < FEWEST_S:
            return
        step, ending = self.attempt("Timings for training", [*command, "--output", folder], limit_s)
        timings = sum(log.read_text().count('"status":"ok"') for log in folder.glob("*/log.jsonl"))
        if ending.status in (0, None):
            step.verdict, step.note = "passed" if timings > 0 else "FAILED", f"{timings} timings so far"
        self.report.add(step)

    def start_exports(self) -> None:
        """Exporting a network takes as long as the build does, and little of its cores."""
        for folder in (BUILD / "networks" / name for name in self.networks):
            if "networks" in self.flags.only and not (folder / "expected.npy").exists():
                command = [*PYTHON, str(HERE / "network_suite.py"), str(folder), "1"]
                self.exports.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))

    def run(self) -> int:
        self.report.facts.append(f"PyTorch {importlib.metadata.version('torch')}")
        parts = {
            "results": self.check_results,
            "sanitizers": self.check_under_sanitizers,
            "networks": self.race_networks,
            "python": self.check_python,
            "operators": self.race_operators,
            "training": self.collect_timings,
        }
        self.start_exports()
        try:
            if not (self.build() and self.find_gpu()):
                return 1 if self.report.failed else NEEDS_GPU
            for name in PARTS:
                if name in self.flags.only:
                    parts[name]()
        finally:
            for export in self.exports:
                export.kill()
        return 1 if self.report.failed else 0


if __name__ == "__main__":
    # Ending by an exception stops the step under way too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    check = Check(parse_flags())
    try:
        sys.exit(check.run())
    finally:
        check.report.write()
