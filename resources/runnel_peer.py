"""ONNX Runtime's side of `runnel compare`. It answers Runnel's frames on its standard input."""

import json
import os
import struct
import time
from pathlib import Path
from typing import Any

MAGIC = b"rnl1"
WARM_UP_SECONDS = 0.1
MIN_RUNS = 3
MAX_RUNS = 1000
# Idle threads spin for a while, and would take the cores from Runnel's turn.
SETTLING_SECONDS = 0.1
PROFILED_WARM_UPS = 3
KERNEL_EVENT = "_kernel_time"
ERRORS_ONLY = 3

Message = dict[str, Any]


def kernels_by_run(events: list[Message]) -> list[list[Message]]:
    """The profiler's kernel events. Those inside a branch or a loop count in the node that holds them."""
    runs: list[list[Message]] = []
    busy_until = 0
    for event in sorted(events, key=lambda event: (event["ts"], -event["dur"])):
        if event["name"] == "model_run":
            runs.append([])
        elif event["name"].endswith(KERNEL_EVENT) and runs and event["ts"] >= busy_until:
            runs[-1].append(event)
            busy_until = event["ts"] + event["dur"]
    return runs


def profile_of(runs: list[list[Message]]) -> Message:
    """Events of the same microsecond may come in either order, so each run goes by the nodes' numbers."""
    by_node = [{event["args"]["node_index"]: event["dur"] / 1e3 for event in run} for run in runs]
    nodes = [event for event in runs[0] if all(event["args"]["node_index"] in run for run in by_node)]
    return {
        "names": [event["name"].removesuffix(KERNEL_EVENT) for event in nodes],
        "ops": [event["args"]["op_name"] for event in nodes],
        "runs_ms": [[run[event["args"]["node_index"]] for event in nodes] for run in by_node],
    }


class Peer:
    """Has one method for each kind of request."""

    def hello(self, _: Message) -> Message:
        import numpy
        import onnxruntime

        self.numpy = numpy
        self.runtime = onnxruntime
        return {"peer": f"onnxruntime {onnxruntime.__version__}"}

    def options(self) -> Any:
        options = self.runtime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.graph_optimization_level = self.runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
        return options

    def load(self, request: Message) -> Message:
        self.model: str = request["model"]
        self.threads: int = request["threads"]
        self.feeds: list[Message] = []
        providers: list[Any] = ["CPUExecutionProvider"]
        if request["gpu"] >= 0 and "CUDAExecutionProvider" in self.runtime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": request["gpu"]}))
        self.session = self.runtime.InferenceSession(self.model, self.options(), providers=providers)
        self.names = [declared.name for declared in self.session.get_inputs()]
        return {"provider": self.session.get_providers()[0], "inputs": self.names}

    def run(self, request: Message) -> Message:
        self.inputs = {name: self.numpy.load(request["inputs"][at]) for at, name in enumerate(self.names)}
        self.feeds.append(self.inputs)
        self.outputs = self.session.run(None, self.inputs)
        files = [str(Path(request["folder"]) / f"output_{at}.npy") for at in range(len(self.outputs))]
        # Both sides work in buffers that are bound in advance, so that no allocation is timed.
        self.binding = self.session.io_binding()
        for name, array in self.inputs.items():
            self.binding.bind_cpu_input(name, array)
        for at, declared in enumerate(self.session.get_outputs()):
            self.numpy.save(files[at], self.outputs[at])
            self.binding.bind_ortvalue_output(
                declared.name, self.runtime.OrtValue.ortvalue_from_numpy(self.outputs[at])
            )
        time.sleep(SETTLING_SECONDS)
        return {"outputs": files}

    def time(self, request: Message) -> Message:
        start = time.perf_counter()
        while time.perf_counter() - start < WARM_UP_SECONDS:
            self.session.run_with_iobinding(self.binding)
        samples: list[float] = []
        end = time.perf_counter() + request["seconds"]
        while len(samples) < MIN_RUNS or (time.perf_counter() < end and len(samples) < MAX_RUNS):
            before = time.perf_counter()
            self.session.run_with_iobinding(self.binding)
            samples.append(1e3 * (time.perf_counter() - before))
        time.sleep(SETTLING_SECONDS)
        return {"samples_ms": samples}

    def profile(self, request: Message) -> Message:
        """The profiler slows a session down, so it gets one of its own, once the races are over."""
        del self.binding, self.session
        folder = Path(request["folder"])
        options = self.options()
        options.enable_profiling = True
        options.profile_file_prefix = str(folder / "profile")
        options.optimized_model_filepath = str(folder / "optimized.onnx")
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
        options.log_severity_level = ERRORS_ONLY  # It warns that the saved graph suits only this processor.
        session = self.runtime.InferenceSession(self.model, options, providers=["CPUExecutionProvider"])
        each = PROFILED_WARM_UPS + request["runs"]
        for feed in self.feeds:
            for _ in range(each):
                session.run(None, feed)
        runs = kernels_by_run(json.loads(Path(session.end_profiling()).read_bytes()))
        starts = range(0, each * len(self.feeds), each)
        return {
            "optimized": options.optimized_model_filepath,
            "profiles": [profile_of(runs[start + PROFILED_WARM_UPS : start + each]) for start in starts],
        }


def main() -> None:
    peer = Peer()
    with open(0, "rb") as requests, open(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # What a library prints must not get between the frames.
        while start := requests.read(12):
            request = json.loads(requests.read(struct.unpack("<4sII", start)[1]))
            try:
                reply = getattr(peer, request["request"])(request)
            except ImportError as error:
                reply = {"error": str(error)}
            except Exception as error:
                reply = {"error": f"ONNX Runtime fails: {error}"}
            text = json.dumps(reply).encode()
            replies.write(struct.pack("<4sII", MAGIC, len(text), 0) + text)
            replies.flush()


if __name__ == "__main__":
    main()
