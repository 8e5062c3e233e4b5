#include "engine/search/history.h"

namespace runnel {

constexpr size_t kMaxTimings = 512;

void History::record(const Schedule& schedule, std::optional<double> latency_ms) {
  tried_.insert(schedule);
  if (!latency_ms) return;
  for (Timings* timings : {&measured_, &by_sketch_[schedule.sketch]}) {
    timings->emplace(*latency_ms, schedule);
    if (timings->size() > kMaxTimings) timings->erase(std::prev(timings->end()));
  }
}

const History::Timings& History::measured_in(size_t sketch) const {
  static const Timings none;
  const auto found = by_sketch_.find(sketch);
  return found == by_sketch_.end() ? none : found->second;
}

std::optional<Schedule> History::leader() const {
  if (leader_ || measured_.empty()) return leader_;
  return measured_.begin()->second;
}

}  // namespace runnel
