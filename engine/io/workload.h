#pragma once

#include "engine/graph/given_inputs.h"
#include "engine/graph/partition.h"
#include "engine/import/onnx/import.h"

namespace runnel {

/// What the user asked to tune or run: the path of an ONNX model or an expression file, an operator, or
/// `kExampleNetwork`.
struct Workload {
  std::string text;
  DimensionBindings dimensions{};
  std::optional<Precision> precision{};  ///< If it is not given, it is a session's, or else exact.
  TypicalSizes typical{};
  TypicalSizes inherited_typical{};  ///< A session's. They hold for the ranges that have room for them.
  /// A session's. It holds for the weights that it was made for, unless a precision is given.
  std::shared_ptr<const Choice> choice{};

  /// Takes over what a session remembers. `given` falls back on its sizes.
  void follow(const Workload& of_session, GivenInputs& given) {
    if (!precision) choice = of_session.choice;
    if (!precision) precision = of_session.precision;
    inherited_typical = of_session.typical;
    given.fall_back_on(of_session.dimensions);
  }
  Precision chosen_precision() const { return precision.value_or(Precision::Full); }
};

/// Throws `InputError` if the workload cannot be read, or is unsupported.
Graph load_graph(const Workload& workload, GivenInputs& given);

/// The same, fused and cut into tasks.
Partition load_workload(const Workload& workload, const Target& target);
/// The same for a run, which afterwards takes its inputs from `given`.
Partition load_workload(const Workload& workload, const Target& target, GivenInputs& given);

/// For the user, if the graph does not get all that the workload's tolerance has chosen. Otherwise it is
/// empty.
std::string choice_notice(const Workload& workload, const Graph& graph, const Target& target);

/// The absolute path of the workload's file; empty if it has none.
std::string file_of(const Workload& workload);

bool is_onnx_file(const Workload& workload);

/// The symbolic dimensions that the workload leaves without a size, as far as it can be read.
std::vector<std::string> open_dimensions(const Workload& workload);

/// The workload as a file for ONNX Runtime: its own, or else one that is written into `folder`. Throws
/// `InputError` for an expression file.
std::filesystem::path onnx_file_of(const Workload& workload, GivenInputs& given,
                                   const std::filesystem::path& folder);

/// A whole network that needs no file.
constexpr const char* kExampleNetwork = "resnet18";

struct Example {
  std::string title;
  std::string workload;
};

/// The example network, and then operators that show a session converge within seconds.
const std::vector<Example>& examples();

}  // namespace runnel
