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

Message = dict[str, Any]


class Peer:
    """Has one method for each kind of request."""

    def hello(self, _: Message) -> Message:
        import numpy
        import onnxruntime

        self.numpy = numpy
        self.runtime = onnxruntime
        return {"peer": f"onnxruntime {onnxruntime.__version__}"}

    def load(self, request: Message) -> Message:
        options = self.runtime.SessionOptions()
        options.intra_op_num_threads = request["threads"]
        options.graph_optimization_level = self.runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
        providers: list[Any] = ["CPUExecutionProvider"]
        if request["gpu"] >= 0 and "CUDAExecutionProvider" in self.runtime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": request["gpu"]}))
        self.session = self.runtime.InferenceSession(request["model"], options, providers=providers)
        self.names = [declared.name for declared in self.session.get_inputs()]
        return {"provider": self.session.get_providers()[0], "inputs": self.names}

    def run(self, request: Message) -> Message:
        self.inputs = {name: self.numpy.load(request["inputs"][at]) for at, name in enumerate(self.names)}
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
