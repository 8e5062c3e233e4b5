"""Measure how soon each search comes near the best speed that any of them reaches."""

import argparse
import json
import shlex
import shutil
import statistics
import sys
import time
from pathlib import Path

from bench_networks import NAMES, folder_of
from contest import BUILD, output_of, runnel, save
from curves import Curves, Point, draw, print_heading, print_rows, print_summary

# Each has a smaller relative, whose session the set-up "transfer" starts from.
OPERATORS = {
    "dense:m=128,n=768,k=768": "dense:m=96,n=512,k=640",
    "dense:m=50,n=3072,k=768": "dense:m=40,n=2048,k=512",
    "matmul:b=12,m=128,n=128,k=64": "matmul:b=8,m=96,n=96,k=48",
    "conv2d:c=64,h=56,w=56,k=64,r=3,pad=1": "conv2d:c=48,h=40,w=40,k=48,r=3,pad=1",
    "conv2d:c=512,h=7,w=7,k=512,r=3,pad=1": "conv2d:c=384,h=10,w=10,k=384,r=3,pad=1",
    "conv2d:c=1024,h=14,w=14,k=256,r=1": "conv2d:c=768,h=10,w=10,k=192,r=1",
    "conv2d:c=144,h=56,w=56,k=144,r=3,pad=1,groups=144": "conv2d:c=96,h=40,w=40,k=96,r=3,pad=1,groups=96",
    "conv2d_transpose:c=256,h=8,w=8,k=128,r=4,stride=2,pad=1": (
        "conv2d_transpose:c=192,h=6,w=6,k=96,r=4,stride=2,pad=1"
    ),
}
PARTS = ("prior", "pretraining", "refits", "smoothing", "log-scaling", "descent", "climbing")
ANSOR = "--search ansor --cost-model xgboost --no-refine"
MISLEADING = [
    sys.executable,
    Path(__file__).with_name("misleading_worker.py"),
    BUILD / "bin" / "runnel-worker",
]
MISLED = f"--worker {shlex.quote(shlex.join(map(str, MISLEADING)))}"
# The flags of each set-up's runs, which share one session. Without --trials, time is the budget.
SETUPS = {
    "default": [""],
    "ansor": [ANSOR],
    "evolutionary": ["--search evolutionary"],
    "ranked": ["--search ranked"],
    "bayesian": ["--search bayesian --no-refine"],
    "random": ["--search random --cost-model analytic --no-refine"],
    "no-droplet": ["--no-refine"],
    "transfer": [""],
    **{f"no-{part}": [f"--without {part}"] for part in PARTS},
    "misled": [MISLED],
    "misled-no-refits": [f"{MISLED} --without refits"],
    "misled-model-only": [f"{MISLED} --no-refine"],
    "misled-frozen": [f"{MISLED} --without refits --no-refine"],
    "300-then-droplet": ["--trials 300 --no-refine", "--trials 1000 --search droplet"],
    "ansor-10000": [f"--trials 10000 {ANSOR}"],
}
OPERATORS_ONLY = ("transfer", "tvm")
FOLDER = BUILD / "bench" / "convergence"
TVM_SIDE = (BUILD / "venv-tvm" / "bin" / "python", "-B", Path(__file__).with_name("tvm_side.py"))
TVM_TURNS = 3


def tuned(workload: str, session: Path, seconds: float, runs: list[str], *flags: object) -> Path:
    """A finished session is kept, so that an interrupted benchmark goes on. An unfinished one starts anew."""
    if not (session / "finished").exists():
        shutil.rmtree(session, ignore_errors=True)
        for run in runs:
            budget = [] if "--trials" in run else ["--time", seconds]
            runnel(
                "tune", workload, "--target", "cpu", "--session", session, *budget, *shlex.split(run), *flags
            )
        (session / "finished").touch()
    return session


def launch_s() -> float:
    """The time before a session's own clock starts."""
    samples = []
    for _ in range(5):
        start = time.perf_counter()
        output_of(BUILD / "bin" / "runnel", "--help")
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def tvm_runs(name: str, session: Path, session_ms: float, flags: argparse.Namespace) -> list[list[Point]]:
    """TVM's kernels and the session's best take turns, which puts TVM's on the scale of `session_ms`."""
    folders = [FOLDER / f"{name}_tvm_{flags.tvm_trials}" / str(seed) for seed in range(flags.seeds)]
    for seed, folder in enumerate(folders):
        if not (folder / "curve.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            output_of(*TVM_SIDE, "tune", name, folder, seed, flags.tvm_trials)
    ratios: dict[str, list[float]] = {}
    for _ in range(TVM_TURNS):
        theirs = json.loads(output_of(*TVM_SIDE, "time", *folders))
        ours = runnel("run", name, "--target", "cpu", "--session", session, "--strict")["latency_ms"]
        for library, latency in theirs.items():
            ratios.setdefault(library, []).append(latency / ours)
    return [
        [
            Point(point["seconds"], point["trials"], session_ms * statistics.median(ratios[point["library"]]))
            for point in json.loads((folder / "curve.json").read_text())
        ]
        for folder in folders
    ]


def curves_of(name: str, flags: argparse.Namespace) -> Curves:
    is_network = name in NAMES
    workload = str(folder_of(name, 1) / "model.onnx") if is_network else name
    seconds = flags.network_time if is_network else flags.time
    home = FOLDER / f"{Path(name).name}_{seconds:g}s"
    wanted = [setup for setup in flags.setups if setup not in OPERATORS_ONLY or name in OPERATORS]
    setups = [setup for setup in wanted if setup != "tvm"]
    sessions = []
    for seed in range(flags.seeds):
        for setup in setups:
            words: list[object] = ["--seed", seed]
            if setup == "transfer":
                words += ["--from", tuned(OPERATORS[name], home / "relative", seconds, [""])]
            own_s = flags.ansor_time if setup == "ansor" and flags.ansor_time else seconds
            folder = home / (f"{setup}_{seed}" if own_s == seconds else f"{setup}_{seed}_{own_s:g}s")
            sessions.append(tuned(workload, folder, own_s, SETUPS[setup], *words))
    replayed = json.loads(output_of(BUILD / "bin" / "runnel-bench", "replay", *sessions))
    delay = launch_s()
    runs = [[Point(delay + at, trials, ms) for at, trials, ms in run] for run in replayed]
    curves = {setup: runs[position :: len(setups)] for position, setup in enumerate(setups)}
    if "tvm" in wanted:
        curves["tvm"] = tvm_runs(name, sessions[0], runs[0][-1].ms, flags)
    return curves


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench convergence", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", default=[*OPERATORS, "resnet50", "vit_b_32"], help="operators or networks"
    )
    parser.add_argument(
        "--setups",
        nargs="+",
        choices=[*SETUPS, "tvm"],
        default=["ansor", "evolutionary"],
        help="besides the default",
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--time", type=float, default=15, help="seconds for each run on an operator")
    parser.add_argument("--network-time", type=float, default=60)
    parser.add_argument("--ansor-time", type=float, help="seconds for Ansor's set-up, in place of those")
    parser.add_argument("--tvm-trials", type=int, default=128)
    flags = parser.parse_args()
    flags.setups = list(dict.fromkeys(["default", *flags.setups]))

    print_heading()
    results = {}
    for name in flags.workloads:
        results[name] = curves_of(name, flags)
        print_rows(name, results[name])
    print_summary(results)
    save("convergence", {"curves": results}, flags)
    draw(results, FOLDER.with_suffix(".png"))
    print(f"The curves are drawn in {FOLDER}.png")


if __name__ == "__main__":
    main()
