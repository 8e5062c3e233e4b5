#pragma once

#include "engine/graph/given_inputs.h"

namespace runnel::testing {

constexpr int kDecoderOpset = 20;

/// One layer of causal attention with two heads of 8, over 29 words, as `onnx_text::save` takes it. Its sizes
/// are `tokens` and `past`, and its keys and values grow in place.
std::string small_decoder();
/// Its inputs, with a seeded past.
GivenInputs decoder_step(int64_t tokens, int64_t past);

}  // namespace runnel::testing
