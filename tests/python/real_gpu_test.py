"""PyTorch's tensors on a real GPU."""

import contextlib

import pytest

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

import gpu_cases  # noqa: E402

DELAY_CYCLES = 2_000_000


class TorchGpu:
    def put(self, values):
        tensor = torch.from_numpy(0 * values).cuda()
        self.write(tensor, values)
        return tensor

    def write(self, tensor, values):
        """The values arrive late, so a run that does not wait for the stream misses them."""
        staged = torch.from_numpy(values).cuda()
        torch.cuda._sleep(DELAY_CYCLES)
        tensor.copy_(staged)

    def read(self, tensor):
        assert tensor.is_cuda
        return tensor.cpu().numpy()

    def run(self, model, names, feed, _wanted, **keywords):
        return model.run(names, feed, **keywords)

    @contextlib.contextmanager
    def capture(self):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            yield graph.replay


@pytest.fixture
def gpu():
    with torch.cuda.stream(torch.cuda.Stream()):
        yield TorchGpu()
    torch.cuda.synchronize()


@pytest.fixture(scope="module")
def model():
    return gpu_cases.decoder()


def test_sizes_of_a_range_on_a_side_stream(gpu, model):
    gpu_cases.sizes_of_a_range(gpu, model)


def test_the_default_stream_serves_too(model):
    gpu_cases.sizes_of_a_range(TorchGpu(), model)


def test_interleaved_conversations(gpu, model):
    gpu_cases.interleaved_conversations(gpu, model)


def test_a_long_text(gpu, model):
    gpu_cases.a_long_text(gpu, model)


def test_the_first_run_can_be_captured(gpu):
    gpu_cases.a_captured_run(gpu, gpu_cases.decoder())


def test_refusals_leave_a_capture_whole(gpu, model):
    gpu_cases.refusals_leave_a_capture_whole(gpu, model)
