#pragma once

#include "engine/graph/given_inputs.h"

/// The workloads that have no file, as the bytes of ONNX models.
namespace runnel {

/// ResNet-18 for one image of 224 by 224, with seeded weights. Its nodes are named as PyTorch names them.
std::string example_network_onnx();

/// One node that computes what `parse_operator` makes of `text`, with the same weights.
std::string operator_onnx(const std::string& text, GivenInputs& given,
                          const DimensionBindings& dimensions = {});

}  // namespace runnel
