#pragma once

#include "engine/deploy/compiled_model.h"
#include "engine/io/workload.h"
#include "engine/measure/measurement.h"
#include "engine/support/draft_folder.h"
#include "engine/support/process.h"

namespace runnel {

/// ONNX Runtime, in a Python process of the user's. What it refuses is an `InputError`.
class Peer {
 public:
  /// Throws `InputError` that says how to install ONNX Runtime, if `python` has none.
  explicit Peer(const std::string& python);

  /// Loads the workload, for the same threads or GPU.
  void load(const Workload& workload, GivenInputs& given, const Target& target);
  /// `model` must have its inputs, and the peer gets the same.
  PeerRace race(CompiledModel& model, const Graph& graph, const GivenInputs& given, int turns);

 private:
  nlohmann::json ask(const nlohmann::json& request);

  DraftFolder scratch_;
  std::optional<ChildProcess> process_;
  PeerRace result_;
  std::vector<std::string> inputs_;
};

/// As `PeerRace::max_error`, for one output. Equal infinities and NaNs do not differ; unequal ones, or
/// shapes, do so beyond any bound.
double largest_error(const HostTensor& ours, const HostTensor& theirs);

}  // namespace runnel
