#pragma once

#include "engine/deploy/timeline.h"
#include "engine/import/onnx/import.h"

/// ONNX Runtime fuses, renames and reorders a model's nodes. This finds whose work each of its kernels does.
namespace runnel {

/// One of Runnel's kernel calls.
struct CallNodes {
  size_t task;
  std::vector<std::string> nodes;  ///< As in its `Caption`.
};

/// Fills in the `calls` and `helped_calls` of `kernels`, which are in running order. `model` has the nodes as
/// the user wrote them, and `optimized` as ONNX Runtime runs them.
///
/// A kernel belongs to the calls whose main node it computes, or else to the one task that has most of its
/// nodes. It is left over if it only changes a layout, or if nothing ties it to a node of the model.
void attribute_kernels(std::vector<Timeline::PeerKernel>& kernels, const std::vector<NamedNode>& model,
                       const std::vector<NamedNode>& optimized, const std::vector<CallNodes>& calls);

}  // namespace runnel
