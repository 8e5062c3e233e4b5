#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <set>
#include <vector>

/// How a graph uses its values.
namespace runnel::onnx_import {

/// The node's inputs, and the values of the graphs around it that its own graphs read.
std::vector<std::string> names_read_by(const onnx::NodeProto& node);

/// One side of a Where: the elements at which its condition is `when`.
struct Side {
  std::string condition;
  bool when;
  auto operator<=>(const Side&) const = default;
};

/// For each value whose elements reach an output: the sides that every path from it takes, element by
/// element. An element that lies off one of them is discarded, whatever it holds. `order` is the running
/// order.
std::map<std::string, std::set<Side>> sides_taken(const onnx::GraphProto& graph,
                                                  const std::vector<const onnx::NodeProto*>& order);

/// The computed values whose rounding a comparison, a test or a step function may notice: its operands, and
/// what those are calculated from element by element. It looks into branches too.
std::set<std::string> tested_values(const onnx::GraphProto& graph);

}  // namespace runnel::onnx_import
