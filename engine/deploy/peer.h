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
  /// Has ONNX Runtime's profiler time its kernels on the inputs of each race so far, in `runs` runs of
  /// another instance of the model. The kernels are attributed to the partition's calls. On a GPU that
  /// profiler times only the launches, so there each race gets none.
  std::vector<std::vector<Timeline::PeerKernel>> profile(const Partition& partition, int runs);

 private:
  nlohmann::json ask(const nlohmann::json& request);

  DraftFolder scratch_;
  std::optional<ChildProcess> process_;
  std::filesystem::path model_file_;
  size_t races_ = 0;
  PeerRace result_;
  std::vector<std::string> inputs_;
};

/// As `PeerRace::max_error`, for one output. Equal infinities and NaNs do not differ; unequal ones, or
/// shapes, do so beyond any bound.
double largest_error(const HostTensor& ours, const HostTensor& theirs);

}  // namespace runnel
