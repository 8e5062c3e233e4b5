"""The curves of tuning runs: when each reaches a share of the best speed, as tables and as a picture."""

import math
import statistics
from dataclasses import dataclass
from pathlib import Path

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


@dataclass
class Point:
    seconds: float
    trials: float
    ms: float


Curves = dict[str, list[list[Point]]]  # By set-up, one for each seed.


def peak_ms(curves: Curves) -> float:
    return min(point.ms for runs in curves.values() for run in runs for point in run)


def reached(runs: list[list[Point]], goal_ms: float) -> tuple[float, float]:
    """The median seconds and trials; infinite if the median run never got there."""
    never = Point(math.inf, math.inf, math.inf)
    firsts = [next((point for point in run if point.ms <= goal_ms), never) for run in runs]
    return statistics.median(p.seconds for p in firsts), statistics.median(p.trials for p in firsts)


def spread(runs: list[list[Point]], goal_ms: float) -> str:
    each = sorted(reached([run], goal_ms)[0] for run in runs)
    return f"{each[0]:.2g} to {each[-1]:.2g}".replace("inf", "never")


def spent_s(runs: list[list[Point]]) -> float:
    return statistics.median(run[-1].seconds for run in runs)


def final_speed(curves: Curves, setup: str) -> float:
    return statistics.median(peak_ms(curves) / run[-1].ms for run in curves[setup])


def print_heading() -> None:
    print("| workload | set-up | to 90% of peak | to 95% | final speed | spent |\n" + "| --- " * 6 + "|")


def print_rows(name: str, curves: Curves) -> None:
    for setup, runs in curves.items():
        cells = []
        for goal_ms in (peak_ms(curves) / share for share in (0.9, 0.95)):
            seconds, trials = reached(runs, goal_ms)
            middle = "never" if math.isinf(seconds) else f"{seconds:.2g} s, {trials:.0f} trials"
            cells.append(f"{middle} ({spread(runs, goal_ms)})")
        spent = f"{spent_s(runs):.0f} s, {statistics.median(run[-1].trials for run in runs):.0f} trials"
        print(
            f"| {name} | {setup} | {' | '.join(cells)} | {final_speed(curves, setup):.1%} | {spent} |",
            flush=True,
        )


def print_summary(results: dict[str, Curves]) -> None:
    print("\nGeometric means. A run that never gets there counts with its whole time.\n")
    print(
        "| set-up | workloads | s to 90% | over the default's | s to 95% | over the default's | final speed |"
    )
    print("| --- " * 7 + "|")
    for setup in dict.fromkeys(setup for curves in results.values() for setup in curves):
        shared = [curves for curves in results.values() if {setup, "default"} <= curves.keys()]
        if not shared:
            continue
        cells = []
        for share in (0.9, 0.95):
            ours, theirs = (
                statistics.geometric_mean(
                    min(reached(each[side], peak_ms(each) / share)[0], spent_s(each[side])) for each in shared
                )
                for side in ("default", setup)
            )
            cells += [f"{theirs:.2f}", f"{theirs / ours:.2f}"]
        final = statistics.geometric_mean(final_speed(each, setup) for each in shared)
        print(f"| {setup} | {len(shared)} | {' | '.join(cells)} | {final:.1%} |")


def draw(results: dict[str, Curves], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    columns = min(len(results), 5 if len(results) > 8 else 4)
    rows = math.ceil(len(results) / columns)
    figure = Figure(figsize=(3.2 * columns, 2.6 * rows + 0.4), layout="constrained")
    setups = list(dict.fromkeys(setup for curves in results.values() for setup in curves))
    lines = {}
    for position, (name, curves) in enumerate(results.items()):
        axes = figure.add_subplot(rows, columns, position + 1, xscale="log", xlabel="seconds", ylim=(0, 102))
        axes.set_title(name.replace(":", "\n"), fontsize=8)
        axes.set_ylabel("" if position % columns else "% of peak")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.axhline(90, color="grey", linewidth=0.6)
        for setup, runs in curves.items():
            start = max(run[0].seconds for run in runs)
            times = sorted({point.seconds for run in runs for point in run if point.seconds >= start})
            speeds = [
                statistics.median(
                    100 * peak_ms(curves) / [p.ms for p in run if p.seconds <= time][-1] for run in runs
                )
                for time in times
            ]
            lap, colour = divmod(setups.index(setup), len(COLOURS))
            style = {"color": COLOURS[colour], "linestyle": "--" if lap else "-"}
            (lines[setup],) = axes.step(times, speeds, where="post", **style)
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(path, dpi=100)
