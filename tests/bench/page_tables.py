"""The measured passages of docs/performance.md and README.md, each made from a benchmark's JSON."""

import statistics
from collections.abc import Sequence
from typing import Any

from curves import Point, final_speed, peak_ms, reached, spread

Report = dict[str, Any]
PEER_NAMES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "torch": "PyTorch"}
MODEL_NAMES = {
    "minilm": "MiniLM",
    "bert": "BERT-base",
    "dinov2": "DINOv2",
    "whisper_encoder": "Whisper's encoder",
    "resnet18": "ResNet-18",
    "minilm_int8": "MiniLM, dynamic int8",
    "minilm_4bit": "MiniLM, 4 bits",
    "resnet18_qdq": "ResNet-18, static int8",
    "float": "float32",
    "4bit": "4 bits",
}


def listed(words: Sequence[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"


def caption(report: Report, peers: Sequence[str], method: str) -> str:
    chip = report["device"]
    if report["extensions"]:
        chip += f", with {listed(report['extensions'])}"
    versions = [
        f"{PEER_NAMES[peer]} {report['versions'][peer]}" for peer in peers if report["versions"][peer]
    ]
    return f"Chip: {chip}. " + (f"Peers: {listed(versions)}. " if versions else "") + method


def budget(report: Report) -> str:
    return f"Tuning has {report['flags']['time']:g} s, and there are {report['flags']['turns']} turns."


def table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [columns, ["---"] * len(columns), *rows])


def paragraphs(*texts: str) -> str:
    return "\n\n".join(texts)


def figure(value: float | None) -> str:
    """Three digits, with no exponent. A peer that was not there has no figure."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def ratio_between(ratio: float, low: float, high: float) -> str:
    return f"{ratio:.2f} ({low:.2f}-{high:.2f})"


def with_range(row: dict[str, float]) -> str:
    return ratio_between(row["ratio"], row["lowest"], row["highest"])


def with_quartiles(row: dict[str, float]) -> str:
    return ratio_between(row["ratio"], row["lower quartile"], row["upper quartile"])


def mean_ratio(rows: Any) -> str:
    return f"{statistics.geometric_mean(row['ratio'] for row in rows):.2f}"


def headline(report: Report) -> str:
    results = report["results"]
    lowest = min(result["ratio"] for result in results)
    return (
        f"After {report['flags']['time']:g} s of tuning each, {len(results)} networks in float32 run at "
        f"{mean_ratio(results)}x the speed of the faster of ONNX Runtime and OpenVINO.\n"
        f"That is the geometric mean, and the lowest is {lowest:.2f}x. Chip: {report['device']}."
    )


def networks(report: Report) -> str:
    columns = ["network", "Runnel ms", "ratio to the faster peer (range)"]
    columns += [f"to {name}" for name in PEER_NAMES.values()] + ["untuned ratio", "error"]
    rows = [
        [
            result["name"],
            figure(result["runnel_ms"]),
            ratio_between(result["ratio"], result["lowest_ratio"], result["highest_ratio"]),
            *(figure(result["other_ratios"].get(peer)) for peer in PEER_NAMES),
            f"{result['default_ratio']:.2f}",
            f"{result['error']:.0e}",
        ]
        for result in report["results"]
    ]
    mean = f"The geometric mean is {mean_ratio(report['results'])}."
    return paragraphs(caption(report, [*PEER_NAMES], budget(report)), table(columns, rows), mean)


def published(report: Report) -> str:
    openvino = "openvino" if "openvino" in report["flags"]["peers"] else "openvino_default"
    columns = ["model", "Runnel ms", "ONNX Runtime ms", "OpenVINO ms", "ratio (range)"]
    columns += ["error", "OpenVINO's error"]
    rows = []
    for name, row in report["rows"].items():
        times = [figure(row.get(f"{side} ms")) for side in ("runnel", "onnxruntime", openvino)]
        errors = [row["tuned error"], row.get(f"{openvino} error")]
        error_cells = ["-" if error is None else f"{error:.2g}" for error in errors]
        rows.append([MODEL_NAMES.get(name, name), *times, with_range(row), *error_cells])
    return paragraphs(caption(report, ["onnxruntime", "openvino"], budget(report)), table(columns, rows))


def tolerance(report: Report) -> str:
    encoders = dict(report["rows"])
    decoder, minilm = encoders.pop("smollm2"), encoders["minilm"]
    columns = ["model", "Runnel ms", "faster peer ms", "ratio (range)", "s to price", "held-out error"]
    columns += ["error (worst)", "task's measure"]
    rows = []
    for name, row in encoders.items():
        measure = row.get("Spearman", row.get("same class"))
        cells = [MODEL_NAMES[name], figure(row["runnel ms"]), figure(row["peer ms"]), with_range(row)]
        cells += [f"{row['pricing s']:.1f}", f"{row['held-out error']:.3f}"]
        cells += [f"{row['error']:.3f} ({row['worst error']:.3f})", f"{measure:.4f}" if measure else "-"]
        rows.append(cells)
    int8 = ratio_between(minilm["int8 ratio"], minilm["int8 lowest"], minilm["int8 highest"])
    return paragraphs(
        caption(report, ["onnxruntime", "openvino"], budget(report)),
        table(columns, rows),
        f"Against the faster peer on the published int8 file, this MiniLM has the ratio {int8}. "
        f"On the same texts, that file's error is {minilm['int8 onnxruntime error']:.2g} in ONNX Runtime "
        f"and {minilm['int8 openvino error']:.2g} in OpenVINO, and the rank correlations are "
        f"{minilm['int8 onnxruntime Spearman']:.4f} and {minilm['int8 openvino Spearman']:.4f}.",
        f"SmolLM2-135M, within {report['flags']['decoder_tolerance']:g} on its logits and caches, writes "
        f"{figure(decoder['rounded tokens/s'])} tokens a second, and Runnel's exact model "
        f"{figure(decoder['exact tokens/s'])}. The ratio is {with_range(decoder)}. The perplexity of other "
        f"texts goes from {decoder['exact perplexity']:.2f} to {decoder['rounded perplexity']:.2f}.",
    )


def attention(report: Report) -> str:
    columns = ["tokens", "mask", "Runnel ms", "PyTorch ms", "ratio (quartiles)"]
    rows = []
    for name, row in report["rows"].items():
        kind, tokens = name.split()
        mask = "causal" if kind == "causal_attention" else "none"
        rows.append([tokens, mask, figure(row["Runnel ms"]), figure(row["PyTorch ms"]), with_quartiles(row)])
    return paragraphs(caption(report, ["torch"], budget(report)), table(columns, rows))


def ranges(report: Report) -> str:
    columns = ["tokens", "Runnel ms", "ONNX Runtime ms", "OpenVINO ms", "ratio (quartiles)"]
    sides = ("runnel", "onnxruntime", "openvino")
    rows = [
        [tokens, *(figure(row.get(f"{side} ms")) for side in sides), with_quartiles(row)]
        for tokens, row in report["rows"].items()
    ]
    library = report["footprints"]["the ranges"]
    return paragraphs(
        caption(report, sides[1:], budget(report)),
        table(columns, rows),
        f"The library's files take {library['files MB']:.0f} MB, "
        f"and it runs in {library['memory MB']:.0f} MB of memory.",
    )


def decoding(report: Report) -> str:
    columns = ["weights", "Runnel", "ONNX Runtime", "ratio (range)", "bandwidth limit", "equal tokens"]
    rows = [
        [
            MODEL_NAMES.get(name, name),
            figure(row["runnel tokens/s"]),
            figure(row["onnxruntime tokens/s"]),
            with_range(row),
            figure(row["limit tokens/s"]),
            str(row["same tokens"]),
        ]
        for name, row in report["rows"].items()
    ]
    return paragraphs(caption(report, ["onnxruntime"], budget(report)), table(columns, rows))


def torch_compile(report: Report) -> str:
    columns = ["module", "Runnel ms", "eager ms", "ratio (quartiles)", "Inductor ms", "ratio (quartiles)"]
    columns += ["error", "s to start"]
    row = report["rows"]["resnet50"]
    cells = ["torchvision's resnet50", figure(row["runnel ms"])]
    for peer in ("eager", "inductor"):
        cells += [figure(row[f"{peer} ms"]), row[f"ratio to {peer} (quartiles)"]]
    cells += [
        f"{row['error']:.0e}",
        f"{row['runnel: s to start']:.0f}, {row['runnel again: s to start']:.0f}",
    ]
    method = f"There are {report['flags']['turns']} turns."
    return paragraphs(caption(report, ["torch"], method), table(columns, [cells]))


def convergence(report: Report) -> str:
    columns = ["network", "set-up", "s to 90% (range)", "s to 95% (range)", "final speed"]
    rows = []
    for network, stored in report["curves"].items():
        curves = {
            setup: [[Point(**point) for point in run] for run in runs] for setup, runs in stored.items()
        }
        for setup, runs in curves.items():
            goals = [peak_ms(curves) / share for share in (0.9, 0.95)]
            cells = [f"{reached(runs, goal)[0]:.2g} ({spread(runs, goal)})" for goal in goals]
            cells = [cell.replace("inf", "never").replace(" (never to never)", "") for cell in cells]
            rows.append([network, setup, *cells, f"{final_speed(curves, setup):.1%}"])
    flags = report["flags"]
    method = f"Each set-up tunes for {flags['network_time']:g} s, with {flags['seeds']} seeds."
    return paragraphs(caption(report, [], method), table(columns, rows))
