#include <fmt/format.h>

#include <numeric>

#include "engine/deploy/model_plan.h"
#include "engine/graph/memory_plan.h"
#include "engine/target/host_cpu.h"

namespace runnel {
namespace {

/// A size of 0 is not known, as a preset's is.
void check_room(const std::string& what, double bytes, int64_t available_bytes, const std::string& owner) {
  if (available_bytes == 0 || bytes <= static_cast<double>(available_bytes)) return;
  throw InputError(fmt::format("{} is too large: it needs about {:.3g} GB of memory, and {} has {:.3g} GB",
                               what, bytes / 1e9, owner, static_cast<double>(available_bytes) / 1e9));
}

}  // namespace

// A trial holds each tensor about three times: with its packed copies, or the outputs that it compares. On a
// GPU those two outputs are all that the host holds.
void check_trials_fit(const Task& task, const Target& target, int64_t host_bytes,
                      const std::string& machine) {
  double bytes = 0;
  for (const Tensor& tensor : task.computation.tensors)
    bytes += static_cast<double>(tensor.bytes().largest());
  const auto outputs = static_cast<double>(task.computation.output().bytes().largest());
  const std::string what = "a trial of " + task.name;
  if (!target.has_own_memory()) return check_room(what, 3 * bytes, host_bytes, machine);
  check_room(what, 2 * bytes - outputs, target.gpu.memory_bytes, "the GPU");
  check_room(what, 2 * outputs, host_bytes, machine);
}

void check_model_fits(const Partition& partition, const Target& target) {
  const int64_t bytes = partition.graph.constant_bytes() + plan_memory(partition.graph).bytes;
  check_room("the model", static_cast<double>(bytes), target.gpu.memory_bytes, "the GPU");
}

void check_plan_fits(const ModelPlan& plan, const Target& target) {
  const auto bytes = static_cast<double>(std::reduce(plan.space_bytes.begin(), plan.space_bytes.end()));
  if (target.has_own_memory()) return check_room("the model", bytes, target.gpu.memory_bytes, "the GPU");
  check_room("the model", bytes, host_memory_bytes(), "this machine");
}

}  // namespace runnel
