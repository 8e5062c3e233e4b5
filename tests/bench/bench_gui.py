"""Time the window: showing, opening a long session, stalls, drags, Stop, and what it costs the timings."""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any

from contest import BUILD, output_of, runnel

DRIVER = BUILD / "bin" / "runnel-gui-bench"
OPERATOR = "conv2d:c=64,h=28,w=28,k=60,r=3,pad=1"
TIMED_OPERATOR = "dense:m=128,n=500,k=512"
LONG_SESSION = 100_000
TURNS = 5


def drive(*words: object) -> Any:
    return json.loads(output_of(DRIVER, *words))


def log_of(session: Path) -> list[Any]:
    return [json.loads(line) for line in (session / "log.jsonl").read_text().splitlines()]


def sealed(record: dict[str, Any]) -> str:
    """A line of a log, with a fresh checksum."""
    content = {key: value for key, value in record.items() if key != "crc"}
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return f'{text[:-1]},"crc":"{zlib.crc32(text.encode()):08x}"}}\n'


def showing_s() -> float:
    start = time.perf_counter()
    with subprocess.Popen([DRIVER, "show"], stdout=subprocess.PIPE) as process:
        if process.stdout is None or not process.stdout.readline():
            raise RuntimeError("the window did not show")
        return time.perf_counter() - start


def long_session(folder: Path) -> Path:
    """A real session's rounds, repeated under new numbers, with their timings nudged."""
    runnel("tune", OPERATOR, "--target", "cpu", "--session", folder / "short", "--trials", 100)
    header, *records = log_of(folder / "short")
    lines, trials, nudge = [header], 0, random.Random(0)
    while trials < LONG_SESSION:
        start_s = lines[-1].get("elapsed_s", 0)
        for record in records:
            copy = record | {"elapsed_s": start_s + record["elapsed_s"]}
            if record["kind"] == "trial" and trials < LONG_SESSION:
                trials += 1
                factor = nudge.uniform(1, 1.3)
                lines.append(
                    copy | {"id": trials, "samples_ms": [factor * ms for ms in record["samples_ms"]]}
                )
            elif record["kind"] == "round":
                lines.append(copy)
    (folder / "long").mkdir()
    (folder / "long" / "log.jsonl").write_text("".join(sealed(line) for line in lines))
    return folder / "long"


def timing_ratio(folder: Path) -> float:
    """Both sides time the same random schedules. This is the median of the window's figure over the CLI's."""
    trials = 80
    drive("tune", TIMED_OPERATOR, folder / "window", trials)
    search = ["--search", "random", "--cost-model", "analytic", "--no-refine", "--trials", trials]
    runnel("tune", TIMED_OPERATOR, "--target", "cpu", "--session", folder / "cli", *search)
    window, cli = (
        {json.dumps(line["knobs"]): line["latency_ms"] for line in log_of(folder / side) if "knobs" in line}
        for side in ("window", "cli")
    )
    return float(statistics.median(window[knobs] / cli[knobs] for knobs in window.keys() & cli.keys()))


def main() -> None:
    argparse.ArgumentParser(prog="./dev bench gui", description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        session = long_session(Path(scratch))
        steering = drive("steer", OPERATOR)
        drags = drive("drag", "resnet18")
        figures = {
            "the window shows, s": [showing_s() for _ in range(TURNS)],
            "100,000 trials open, s": [drive("open", session)["seconds"] for _ in range(TURNS)],
            "a workspace's longest stall while tuning, ms": list(steering["stalls_ms"].values()),
            "a drag's repaint, ms": drags["idle"]["repaints_ms"],
            "a drag's repaint while tuning, ms": drags["tuning"]["repaints_ms"],
            "from a release to its time, ms": drags["idle"]["releases_ms"],
            "from a release to its time while tuning, ms": drags["tuning"]["releases_ms"],
            "Stop, s": steering["stops_s"],
            "timings over the CLI's": [timing_ratio(Path(scratch, str(turn))) for turn in range(TURNS)],
        }
    print("| | median | least | most |\n" + "| --- " * 4 + "|")
    for name, values in figures.items():
        print(f"| {name} | {statistics.median(values):.3g} | {min(values):.3g} | {max(values):.3g} |")
    path = BUILD / "bench" / "gui.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(figures | {"stalls_ms": steering["stalls_ms"]}) + "\n")


if __name__ == "__main__":
    main()
