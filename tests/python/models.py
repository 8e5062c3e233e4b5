"""Small ONNX models, with their results in NumPy."""

from pathlib import Path

import numpy as np
import onnx

BUILD = Path(__file__).parents[2] / "build"
RANDOM = np.random.default_rng(0)
WORDS = RANDOM.integers(-4, 5, (29, 16)).astype("float32")
WEIGHTS = RANDOM.integers(-4, 5, (16, 8)).astype("float32")

RANDOM_SQUARES = RANDOM.uniform(-0.5, 0.5, (3, 8, 8)).astype("float32")


def parsed(text, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in constants.items())
    return model


def encoder():
    return parsed(
        """encoder (int64[1, length] ids, float[1, length, 1] mask)
                => (float[1, length, 8] y, float[1, length, 16] x) {
            word = Gather(words, ids)
            x = Mul(word, mask)
            y = MatMul(x, weights)
        }""",
        words=WORDS,
        weights=WEIGHTS,
    )


def feed_of(length, seed=0):
    random = np.random.default_rng([length, seed])
    mask = random.integers(0, 3, (1, length, 1)).astype("float32")
    return {"ids": random.integers(0, len(WORDS), (1, length)), "mask": mask}


def encoded(feed):
    x = WORDS[feed["ids"]] * feed["mask"]
    return [x @ WEIGHTS, x]


def running_sum():
    """Its input `past` is a cache, which the output `all` continues."""
    return parsed(
        """sums (float[2, tokens, 4] new, float[2, before, 4] past) => (float[2, 4] sum, float[2, n, 4] all) {
            twice = Add(new, new)
            all = Concat <axis = 1> (past, twice)
            sum = ReduceSum <keepdims = 0> (all, axes)
        }""",
        axes=np.array([1]),
    )


def attention():
    """One layer of a decoder, with two heads of 8. It has no checks, and two caches."""
    square = {name: RANDOM_SQUARES[at] for at, name in enumerate(["wq", "wk", "wv"])}
    return parsed(
        """attend (float[2, tokens, 8] x, float[2, past, 8] past_k, float[2, past, 8] past_v)
                => (float[2, tokens, 8] y, float[2, n, 8] all_k, float[2, n, 8] all_v) {
            q = MatMul(x, wq)
            k = MatMul(x, wk)
            v = MatMul(x, wv)
            all_k = Concat <axis = 1> (past_k, k)
            all_v = Concat <axis = 1> (past_v, v)
            keys = Transpose <perm = [0, 2, 1]> (all_k)
            scores = MatMul(q, keys)
            shares = Softmax(scores)
            y = MatMul(shares, all_v)
        }""",
        **square,
    )


def assert_same(found, wanted):
    assert len(found) == len(wanted)
    for one, other in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)
