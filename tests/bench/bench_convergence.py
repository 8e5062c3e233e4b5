"""Measure how soon each search comes near the best speed that any of them reaches."""

import argparse
import json
import math
import shutil
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path

from bench_networks import NAMES, folder_of
from contest import BUILD, output_of, runnel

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
PARTS = ("prior", "pretraining", "refits", "smoothing", "log-scaling")
SETUPS = {
    "default": "",
    "ansor": "--search evolutionary --cost-model xgboost --no-refine",
    "evolutionary": "--search evolutionary --no-refine",
    "bayesian": "--search bayesian --no-refine",
    "random": "--search random --cost-model analytic --no-refine",
    "no-droplet": "--no-refine",
    "transfer": "",
    **{f"no-{part}": f"--without {part}" for part in PARTS},
}
FOLDER = BUILD / "bench" / "convergence"


@dataclass
class Point:
    seconds: float
    trials: float
    ms: float


Curves = dict[str, list[list[Point]]]  # By set-up, one for each seed.


def tuned(workload: str, session: Path, seconds: float, *flags: object) -> Path:
    """A finished session is kept, so that an interrupted benchmark goes on. An unfinished one starts anew."""
    if not (session / "finished").exists():
        shutil.rmtree(session, ignore_errors=True)
        runnel("tune", workload, "--target", "cpu", "--session", session, "--time", seconds, *flags)
        (session / "finished").touch()
    return session


def curves_of(name: str, flags: argparse.Namespace) -> Curves:
    is_network = name in NAMES
    workload = str(folder_of(name, 1) / "model.onnx") if is_network else name
    seconds = flags.network_time if is_network else flags.time
    home = FOLDER / f"{name}_{seconds:g}s"
    setups = [setup for setup in flags.setups if setup != "transfer" or name in OPERATORS]
    sessions = []
    for seed in range(flags.seeds):
        for setup in setups:
            words: list[object] = [*SETUPS[setup].split(), "--seed", seed]
            if setup == "transfer":
                words += ["--from", tuned(OPERATORS[name], home / "relative", seconds)]
            sessions.append(tuned(workload, home / f"{setup}_{seed}", seconds, *words))
    replayed = json.loads(output_of(BUILD / "bin" / "runnel-bench", "replay", *sessions))
    runs = [[Point(*point) for point in run] for run in replayed]
    return {setup: runs[position :: len(setups)] for position, setup in enumerate(setups)}


def peak_ms(curves: Curves) -> float:
    return min(point.ms for runs in curves.values() for run in runs for point in run)


def reached(runs: list[list[Point]], goal_ms: float) -> tuple[float, float]:
    """The median seconds and trials; infinite if the median run never got there."""
    never = Point(math.inf, math.inf, math.inf)
    firsts = [next((point for point in run if point.ms <= goal_ms), never) for run in runs]
    return statistics.median(p.seconds for p in firsts), statistics.median(p.trials for p in firsts)


def print_rows(name: str, curves: Curves) -> None:
    peak = peak_ms(curves)
    for setup, runs in curves.items():
        cells = [
            "never" if math.isinf(seconds) else f"{seconds:.3g} s, {trials:.0f} trials"
            for seconds, trials in (reached(runs, peak / share) for share in (0.9, 0.95))
        ]
        final = statistics.median(peak / run[-1].ms for run in runs)
        print(f"| {name} | {setup} | {' | '.join(cells)} | {final:.1%} |", flush=True)


def print_leads(results: dict[str, Curves]) -> None:
    print("\nHow much sooner the default reaches 90%. A run that never does counts with its whole time.")
    for setup in SETUPS:
        leads = []
        for curves in results.values():
            if setup != "default" and {setup, "default"} <= curves.keys():
                ours, theirs = (
                    min(reached(curves[side], peak_ms(curves) / 0.9)[0], curves[side][0][-1].seconds)
                    for side in ("default", setup)
                )
                leads.append(theirs / ours)
        if leads:
            print(
                f"than {setup}: {statistics.geometric_mean(leads):.2f}x, the geometric mean of {len(leads)}"
            )


def draw(results: dict[str, Curves], path: Path) -> None:
    from matplotlib.figure import Figure

    columns = min(len(results), 4)
    rows = math.ceil(len(results) / columns)
    figure = Figure(figsize=(3.6 * columns, 2.8 * rows), layout="constrained")
    for position, (name, curves) in enumerate(results.items()):
        axes = figure.add_subplot(
            rows, columns, position + 1, xscale="log", xlabel="seconds", ylabel="% of peak"
        )
        axes.set_title(name, fontsize=8)
        axes.axhline(90, color="grey", linewidth=0.6)
        for setup, runs in curves.items():
            start = max(run[0].seconds for run in runs)
            times = sorted({point.seconds for run in runs for point in run if point.seconds >= start})
            latencies = [
                statistics.median([p.ms for p in run if p.seconds <= time][-1] for run in runs)
                for time in times
            ]
            axes.step(times, [100 * peak_ms(curves) / ms for ms in latencies], where="post", label=setup)
    figure.axes[0].legend(fontsize=7)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench convergence", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", default=[*OPERATORS, "resnet50", "vit_b_32"], help="operators or networks"
    )
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=["default", "ansor", "evolutionary"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--time", type=float, default=30, help="seconds for each run on an operator")
    parser.add_argument("--network-time", type=float, default=300)
    flags = parser.parse_args()

    print("| workload | set-up | to 90% of peak | to 95% | final speed |\n" + "| --- " * 5 + "|", flush=True)
    results = {}
    for name in flags.workloads:
        results[name] = curves_of(name, flags)
        print_rows(name, results[name])
    print_leads(results)
    FOLDER.with_suffix(".json").write_text(json.dumps(results, default=asdict) + "\n")
    draw(results, FOLDER.with_suffix(".png"))
    print(f"The curves are in {FOLDER}.json and {FOLDER}.png")


if __name__ == "__main__":
    main()
