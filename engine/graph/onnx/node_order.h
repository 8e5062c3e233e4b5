#pragma once

#include <onnx/onnx_pb.h>

#include <set>
#include <vector>

namespace runnel::onnx_import {

/// The nodes in an order in which they can run: the file's own, as far as that is one. `sources` are the
/// inputs and constants. Throws `InputError` for a cycle, or a name that is defined twice or never.
std::vector<const onnx::NodeProto*> running_order(const onnx::GraphProto& graph,
                                                  const std::set<std::string>& sources);

}  // namespace runnel::onnx_import
