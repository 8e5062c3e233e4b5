#include "sessions/analysis/roofline.h"

#include <fmt/format.h>

#include "engine/backend/backend.h"

namespace runnel {

TaskWork work_of(const Task& task, const Target& target) {
  TaskWork work;
  for (const Sketch& sketch : generate_sketches(task.computation, target))
    work[sketch.name] = work_in(task, sketch);
  return work;
}

std::optional<RooflinePoint> roofline_point(const SessionState& state, size_t task, const TaskWork& work) {
  const Trial* best = state.best_trial(task);
  if (best == nullptr || work.empty()) return {};
  const auto own = work.find(best->sketch);
  const auto least = std::ranges::min_element(
      work, {}, [](const auto& entry) { return entry.second.flops / entry.second.rate; });
  const Work& done = (own != work.end() ? own : least)->second;
  const double best_ms = state.progress(task).best_ms.value();
  return RooflinePoint{done, bound_at(done, best_ms, state.header().target, state.known_limits()), best_ms};
}

std::string roofline_text(const std::optional<RooflinePoint>& point) {
  if (!point) return "-";
  return fmt::format("{:.0f}% of {}{}", 100 * point->share(), point->bound.limit,
                     point->bound.is_corrected ? " (raised)" : "");
}

}  // namespace runnel
