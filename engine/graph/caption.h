#pragma once

#include "engine/tensor/computation.h"

namespace runnel {

/// What people are told of a kernel.
struct Caption {
  std::string operators;  ///< Such as "Conv + ReLU".
  std::string label;      ///< The same with sizes, as in "Conv 3x3, 64 to 64, 56x56 + ReLU".
  /// The model's own nodes that it computes. The one that does most of the work comes first.
  std::vector<std::string> nodes{};
  std::string module{};  ///< That node's, as in "layer1.0.conv1".
};

/// For a node of this kind, such as "conv2d", before any fusion.
Caption caption_of(const std::string& kind, const Computation& computation);

/// Of `main` with a lighter node fused in before or after it.
Caption fused_caption(Caption main, const Caption& other, bool other_comes_first);

}  // namespace runnel
