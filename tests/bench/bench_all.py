"""Measure the tables of docs/performance.md again, and write each into the page as soon as it is done."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import page_tables
from contest import BUILD

ROOT = BUILD.parent
RESULTS = BUILD / "bench"
PAGES = (ROOT / "docs" / "performance.md", ROOT / "README.md")
THREADS = len(os.sched_getaffinity(0))


@dataclass
class Part:
    command: str  # The words after `./dev bench`.
    report: str  # The JSON file that it writes.
    passages: dict[str, Callable[[page_tables.Report], str]]  # By the name in their marker.
    quick: str = "--time 1 --turns 2"  # Flags that override the command's budget.


PARTS = {
    "networks": Part(
        "networks --time 60 --turns 3",
        f"networks_batch_1_threads_{THREADS}_exact",
        {"networks": page_tables.networks, "headline": page_tables.headline},
        quick="--time 10 --turns 1",
    ),
    "published": Part(
        "published --time 30 --turns 3", "published_exact", {"published": page_tables.published}
    ),
    "bfloat16": Part(
        "published minilm resnet18 --time 30 --turns 3 --precision bfloat16 "
        "--peers onnxruntime openvino_default",
        "published_bfloat16",
        {"bfloat16": page_tables.published},
    ),
    "tf32": Part(
        "published minilm dinov2 --time 30 --turns 3 --precision tf32",
        "published_tf32",
        {"tf32": page_tables.published},
    ),
    "tolerance": Part("tolerance --time 90 --turns 3", "tolerance", {"tolerance": page_tables.tolerance}),
    "attention": Part("attention --time 10", "attention", {"attention": page_tables.attention}),
    "ranges": Part(
        "ranges minilm --dim batch_size=1 --dim sequence_length=1..256 --at sequence_length=2,7,24,83,190 "
        "--time 60 --turns 9",
        "ranges",
        {"ranges": page_tables.ranges},
    ),
    "decoding": Part("decoding --time 60 --turns 3", "decoding", {"decoding": page_tables.decoding}),
    "torch": Part(
        "python --parts resnet50", "python", {"torch": page_tables.torch_compile}, quick="--turns 2"
    ),
    "convergence": Part(
        "convergence resnet50 mobilenet_v2 --network-time 15 --seeds 3",
        "convergence",
        {"convergence": page_tables.convergence},
        quick="--network-time 8 --seeds 1",
    ),
}


def measure(name: str, is_quick: bool) -> bool:
    if name == "convergence":  # It would take the sessions of an earlier build as finished.
        shutil.rmtree(RESULTS / "convergence", ignore_errors=True)
    part = PARTS[name]
    words = part.command.split() + (part.quick.split() if is_quick else [])
    print(f"\n./dev bench {' '.join(words)}", flush=True)
    start = time.perf_counter()
    status = subprocess.run([ROOT / "dev", "bench", *words], check=False).returncode
    print(f"{name} took {time.perf_counter() - start:.0f} s", flush=True)
    return status == 0


def write_passage(marker: str, text: str) -> None:
    between_markers = re.compile(rf"(?<=<!-- measured: {marker} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    for page in PAGES:
        renewed, count = between_markers.subn(lambda _: f"\n{text}\n\n", page.read_text(), count=1)
        if count:
            page.write_text(renewed)
            return
    sys.exit(f"No page has the marker <!-- measured: {marker} -->.")


def publish(name: str, is_quick: bool) -> None:
    path = RESULTS / f"{PARTS[name].report}.json"
    if not path.exists():
        sys.exit(f"There is no {path}, so {name} has to be measured first.")
    report = json.loads(path.read_text())
    for marker, passage in PARTS[name].passages.items():
        if is_quick:
            print(f"\n{passage(report)}")
        else:
            write_passage(marker, passage(report))
    if name == "convergence" and not is_quick:
        shutil.copyfile(RESULTS / "convergence.png", ROOT / "docs" / "images" / "convergence.png")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench all", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; the others keep their tables")
    parser.add_argument(
        "--quick", action="store_true", help="tune only briefly, and print the tables instead"
    )
    parser.add_argument(
        "--stored", action="store_true", help="measure nothing: take the JSON in build/bench/"
    )
    flags = parser.parse_args()
    if unknown := [name for name in flags.parts if name not in PARTS]:
        parser.error(f"there is no part named {unknown[0]}; the parts are {', '.join(PARTS)}")
    failed = []
    for name in flags.parts or PARTS:
        if flags.stored or measure(name, flags.quick):
            publish(name, flags.quick)
        else:
            failed.append(name)
    if failed:
        sys.exit(f"These parts failed, and keep their old tables: {', '.join(failed)}")


if __name__ == "__main__":
    main()
