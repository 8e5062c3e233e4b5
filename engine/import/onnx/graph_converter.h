#pragma once

#include <onnx/onnx_pb.h>

#include <set>
#include <vector>

#include "engine/graph/given_inputs.h"
#include "engine/import/onnx/converters.h"
#include "engine/import/onnx/usage.h"

namespace runnel::onnx_import {

inline bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

/// Replaces each call of a function that the model defines by that function's nodes.
void inline_functions(onnx::ModelProto& model);

/// The version of a domain that the model names.
std::optional<int64_t> opset_of(const onnx::ModelProto& model, const std::string& domain);

/// Converts the nodes of a model's graph, and of the branches that it takes, into a scope. It goes on past a
/// node that it cannot convert, so that all of them can be named at once.
class GraphConverter {
 public:
  GraphConverter(Scope& scope, const GivenInputs& given);
  GraphConverter(const GraphConverter&) = delete;
  GraphConverter& operator=(const GraphConverter&) = delete;

  /// Adds the graph's constants to the scope, and returns their names.
  std::set<std::string> add_constants(const onnx::GraphProto& graph);
  /// `sources` are the names that the graph reads and none of its nodes defines.
  void convert_nodes(const onnx::GraphProto& graph, const std::set<std::string>& sources);
  /// Notes each node whose operator Runnel lacks, and converts nothing.
  void look_for_unknown_operators(const onnx::GraphProto& graph);
  /// Throws `InputError` that counts the faults by operator, and after a blank line lists the nodes. Those
  /// that only depend on a fault are left out.
  void throw_if_any_fault() const;

 private:
  /// A check that waits for the conditions of the Where nodes behind it.
  struct WaitingCheck {
    RangeCheck check;
    std::set<Side> sides;
  };

  /// Null, with a fault noted, if there is none.
  const Converter* converter_for(const onnx::NodeProto& node);
  /// Returns the checks that the node asked for.
  std::vector<RangeCheck> convert(const onnx::NodeProto& proto);
  void require_where_used(const WaitingCheck& waiting);
  Edges convert_branch(const onnx::GraphProto& branch);
  void add_fault(const onnx::NodeProto& node, const std::string& reason);

  Scope& scope_;
  const GivenInputs& given_;
  std::set<std::string> tested_;  ///< See `tested_values`.
  std::vector<std::string> faults_;
  std::map<std::string, int> fault_counts_;  ///< By operator and reason.
};

/// The module of the original network that a node came from, as in "layer1.0.conv1"; empty if the exporter
/// did not say.
std::string module_of(const onnx::NodeProto& node);

/// The nodes in an order in which they can run: the file's own, as far as that is one. `sources` are the
/// inputs and constants. Throws `InputError` for a cycle, or a name that is defined twice or never.
std::vector<const onnx::NodeProto*> running_order(const onnx::GraphProto& graph,
                                                  const std::set<std::string>& sources);

}  // namespace runnel::onnx_import
