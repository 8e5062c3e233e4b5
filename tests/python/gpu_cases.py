"""What a model must do with tensors on the GPU. gpu_test.py passes a stand-in, and real_gpu_test.py PyTorch.

A `gpu` has `put`, `write` and `read` for arrays, `run`, and `capture`, which gives a function that replays.
"""

import numpy as np
import onnxruntime
import pytest

import runnel
from models import attention, encoder, feed_of

SESSION = onnxruntime.InferenceSession(attention().SerializeToString(), providers=["CPUExecutionProvider"])
MOST_TOKENS, LONGEST_PAST = 37, 70


def decoder(target="cuda"):
    return runnel.Model(
        attention(), target=target, dims={"tokens": (1, MOST_TOKENS), "past": (0, LONGEST_PAST)}
    )


def step_of(tokens, past, seed=0):
    random = np.random.default_rng([tokens, past, seed])
    rows = {"x": tokens, "past_k": past, "past_v": past}
    return {name: random.uniform(-1, 1, (2, count, 8)).astype("float32") for name, count in rows.items()}


def assert_close(found, wanted):
    for one, other in zip(found, wanted, strict=True):
        assert one.shape == other.shape
        np.testing.assert_allclose(one, other, rtol=0, atol=2e-5)


def put_all(gpu, feed):
    return {name: gpu.put(array) for name, array in feed.items()}


def sizes_of_a_range(gpu, model):
    """The runtime revises its own graph for each."""
    extremes = [(1, 0), (MOST_TOKENS, LONGEST_PAST), (MOST_TOKENS, 0), (1, LONGEST_PAST)]
    for seed, (tokens, past) in enumerate([*extremes, (5, 17), (5, 17), (5, 17), (2, 1)]):
        feed = step_of(tokens, past, seed)
        wanted = SESSION.run(None, feed)
        assert_close(map(gpu.read, gpu.run(model, None, put_all(gpu, feed), wanted)), wanted)
        assert_close(model.run(None, feed), wanted)


def interleaved_conversations(gpu, model):
    """Both repeat a step at the same sizes, so the runtime's own graph must tell them apart."""
    chats = [model.conversation(), model.conversation()]
    caches = [step_of(1, 0), step_of(1, 0)]
    steps = [
        (0, 4, 0),
        (1, 4, 0),
        (0, 1, 4),
        (0, 1, 4),
        (1, 1, 4),
        (1, 1, 4),
        (0, 3, 5),
        (1, 2, 2),
        (0, 1, 8),
    ]
    for seed, (who, tokens, past) in enumerate(steps):
        new = {"x": step_of(tokens, past, seed)["x"]}
        kept = {name: caches[who][name][:, :past] for name in ("past_k", "past_v")}
        y, caches[who]["past_k"], caches[who]["past_v"] = SESSION.run(None, new | kept)
        found = gpu.run(chats[who], ["y"], put_all(gpu, new), [y], sizes={"past": past})
        assert_close(map(gpu.read, found), [y])
        if seed % 4 == 0:
            model.run(None, step_of(2, 9, seed))


def a_long_text(gpu, model):
    """A prompt, and 64 steps."""
    chat, caches, past = model.conversation(), step_of(1, 0), 0
    for tokens in [5] + [1] * 64:
        new = {"x": step_of(tokens, past)["x"]}
        y, caches["past_k"], caches["past_v"] = SESSION.run(None, caches | new)
        assert_close(map(gpu.read, gpu.run(chat, ["y"], put_all(gpu, new), [y], sizes={"past": past})), [y])
        past += tokens


def a_captured_run(gpu, model):
    """`model` should be one that has never run."""
    graphs = []
    for tokens, past in [(5, 3), (MOST_TOKENS, 0)]:
        feed = step_of(tokens, past)
        inputs, wanted = put_all(gpu, feed), SESSION.run(None, feed)
        with gpu.capture() as replay:
            outputs = gpu.run(model, None, inputs, wanted)
        graphs.append((tokens, past, inputs, outputs, replay))
    for seed in range(1, 3):
        for tokens, past, inputs, outputs, replay in graphs:
            feed, other = step_of(tokens, past, seed), step_of(7, 7, seed)
            for name, array in feed.items():
                gpu.write(inputs[name], array)
            replay()
            assert_close(model.run(None, other), SESSION.run(None, other))
            assert_close(map(gpu.read, outputs), SESSION.run(None, feed))


def refusals_leave_a_capture_whole(gpu, model):
    checked = runnel.Model(encoder(), target="cuda", dims={"length": 3})
    words, feed = put_all(gpu, feed_of(3)), step_of(2, 1)
    inputs, wanted = put_all(gpu, feed), SESSION.run(None, feed)
    with gpu.capture() as replay:
        with pytest.raises(runnel.InputError, match="cannot capture this model, since the host must check"):
            gpu.run(checked, None, words, [np.zeros((1, 3, width), "float32") for width in (8, 16)])
        with pytest.raises(runnel.InputError, match="cannot capture a conversation"):
            gpu.run(model.conversation(), None, inputs, wanted)
        outputs = gpu.run(model, None, inputs, wanted)
    replay()
    assert_close(map(gpu.read, outputs), wanted)
