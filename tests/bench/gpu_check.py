"""On a GPU server: build offline from the kit, run the GPU tests, and race cuBLAS and cuDNN.

It needs only CUDA, CMake, a C++20 compiler and PyTorch. The report and the logs go to FOLDER.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-gpu"
NEEDS_GPU = 77


class Report:
    """Written line by line, so that a run that is cut off still leaves one."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        (folder / "report.md").write_text("")
        (folder / "steps.log").write_text("")
        self.failed = False

    def say(self, line: str) -> None:
        print(line, flush=True)
        with (self.folder / "report.md").open("a") as file:
            file.write(line + "\n")

    def step(self, title: str, command: list[object], limit_s: float) -> int:
        start = time.perf_counter()
        with (self.folder / "steps.log").open("a") as log:
            print(f"\n== {title}", file=log, flush=True)
            try:
                words = [str(word) for word in command]
                status = subprocess.run(
                    words, stdout=log, stderr=log, timeout=limit_s, check=False
                ).returncode
                outcome = {0: "passed", NEEDS_GPU: "skipped, for want of a GPU"}.get(
                    status, "FAILED, see steps.log"
                )
            except (subprocess.TimeoutExpired, FileNotFoundError) as error:
                status, outcome = 1, f"FAILED: {error}"
        self.failed |= status not in (0, NEEDS_GPU)
        self.say(f"- {title}: {outcome} ({time.perf_counter() - start:.0f} s)")
        return status


def build(report: Report) -> bool:
    try:
        import torch
    except ImportError:
        sys.exit(f"{sys.executable} has no PyTorch, whose LibTorch the cost model needs")
    if not (ROOT / "gpu-kit").is_dir():
        sys.exit("There is no gpu-kit/. Run ./dev gpu-kit on Debian 12, and copy the folder here.")
    report.say(f"- PyTorch {torch.__version__}")
    # pip keeps LibTorch inside the package. conda keeps it in the environment, with the newer C++
    # library that it needs, which the programs must then load too.
    conda = (Path(sys.prefix) / "lib" / "libtorch_cpu.so").exists()
    prefix = Path(sys.prefix) if conda else Path(torch.__file__).parent
    configure: list[object] = [
        "cmake",
        "-S",
        ROOT,
        "-B",
        BUILD,
        "-DRUNNEL_HEADLESS=ON",
        f"-DRUNNEL_KIT={ROOT}/gpu-kit",
    ]
    configure += [
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_CXX_FLAGS_RELEASE=-O2",
        "-DCMAKE_UNITY_BUILD=ON",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    ]
    configure += [
        "-UTORCH_*",
        f"-DCMAKE_BUILD_RPATH={prefix}/lib",
        f"-DTORCH_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
    ]
    compile_all: list[object] = ["cmake", "--build", BUILD, "--parallel", len(os.sched_getaffinity(0))]
    return report.step("configure", configure, 120) == 0 and report.step("build", compile_all, 3600) == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-check", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=BUILD / "report")
    parser.add_argument("--time", type=float, default=30, help="seconds of tuning for each operator")
    parser.add_argument("--all", action="store_true", help="the whole operator suite instead of four")
    parser.add_argument(
        "--networks", nargs="+", default=[], metavar="NAME", help="also race these, against PyTorch"
    )
    parser.add_argument("--network-time", type=float, default=300, help="seconds of tuning for each network")
    flags = parser.parse_args()
    report = Report(flags.folder)
    report.say("# GPU check\n")
    if not build(report):
        sys.exit(1)

    runnel, tests = BUILD / "bin" / "runnel", BUILD / "bin" / "real_gpu_test"
    sessions = BUILD / "sessions"
    shutil.rmtree(sessions, ignore_errors=True)
    report.step("list the devices", [runnel, "devices"], 60)
    predict: list[object] = [
        "--target",
        "cuda:a100",
        "--predict-only",
        "--trials",
        3,
        "--session",
        sessions / "predicted",
    ]
    report.step("search and compile for a preset", [runnel, "tune", "dense:m=64,n=64,k=64", *predict], 60)
    if report.step("GPU tests", [tests], 90) == NEEDS_GPU:
        report.say("\nThe rest needs a GPU. steps.log says why there is none.")
        sys.exit(1 if report.failed else NEEDS_GPU)

    sanitizer = shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer")
    for tool in ("memcheck", "racecheck"):
        if sanitizer:
            report.step(
                f"GPU tests under {tool}", [sanitizer, "--tool", tool, "--error-exitcode", 1, tests, 3], 60
            )
        else:
            report.say(f"- GPU tests under {tool}: skipped, for want of compute-sanitizer")

    from gpu_networks import race_networks
    from gpu_operators import race_operators

    report.failed |= not race_operators(runnel, sessions, flags.time, flags.all, report.say)
    report.failed |= not race_networks(runnel, sessions, flags.network_time, flags.networks, report.say)
    with tarfile.open(flags.folder / "sessions.tar.gz", "w:gz") as archive:
        for log in sessions.glob("*/log.jsonl"):
            archive.add(log, log.relative_to(sessions))
    sys.exit(1 if report.failed else 0)


if __name__ == "__main__":
    main()
