#include "engine/search/prior_optimum.h"

#include <algorithm>
#include <cmath>

namespace runnel {
namespace {

constexpr int kPriorSweeps = 2;
/// A smaller gain in ln(ms) is no reason to leave a preferred value.
constexpr double kMinPriorStep = 0.005;

/// `centre` with each choice for one knob. The knobs outside that one shrink to the room that it leaves.
std::vector<KnobValues> line_through(std::span<const Knob> knobs, const KnobValues& centre, size_t moved) {
  std::vector<KnobValues> line;
  for (const int64_t choice : choices_for(knobs, moved, centre, Snap::EvenSplits)) {
    KnobValues point = centre;
    point[moved] = choice;
    for (size_t k = moved + 1; k < knobs.size(); ++k) {
      if (knobs[k].inner) point[k] = std::min(point[k], room_for(knobs, k, point));
    }
    if (choice != centre[moved] && knobs_in_range(knobs, point)) line.push_back(std::move(point));
  }
  return line;
}

}  // namespace

std::vector<SizeValues> probe_sizes(const NamedSizes& sizes) {
  if (sizes.empty()) return {{}};
  SizeValues low, middle;
  for (const auto& [name, range] : sizes) {
    low[name] = std::clamp<int64_t>(1, range.low, range.high);
    middle[name] = std::llround(std::sqrt(static_cast<double>(low[name]) * static_cast<double>(range.high)));
  }
  return {low, middle, largest_of(sizes)};
}

PriorOptimum prior_optimum(const SketchSpace& space, const std::vector<SizeValues>& sizes) {
  const std::vector<Knob>& knobs = space.sketch().knobs;
  Formula mean_log_ms = 0;
  for (const SizeValues& values : sizes)
    mean_log_ms += log(at_sizes(space.prior_ms(), values)) / static_cast<double>(sizes.size());
  const Tape tape(space.sketch().knob_names(), {&mean_log_ms, 1});

  KnobValues best = space.repair(preferred_knobs(knobs));
  if (!space.is_legal(best)) return {best, HUGE_VAL};
  double lowest = tape.forward(as_matrix({best}, knobs.size()))(0, 0);
  for (size_t turn = 0; turn < kPriorSweeps * knobs.size(); ++turn) {
    const std::vector<KnobValues> line = line_through(knobs, best, turn % knobs.size());
    const Matrix costs = tape.forward(as_matrix(line, knobs.size()));
    const std::vector<double> excesses = space.excess(line);
    for (size_t p = 0; p < line.size(); ++p) {
      if (excesses[p] > 0 || !(costs(p, 0) < lowest - kMinPriorStep)) continue;
      best = line[p];
      lowest = costs(p, 0);
    }
  }
  return {best, std::exp(lowest)};
}

std::pair<Schedule, double> prior_pick(const SearchSpace& space) {
  std::pair<Schedule, double> best{space.default_schedule(), HUGE_VAL};
  for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
    const auto [knobs, ms] = prior_optimum(space[sketch], space.sizes());
    if (ms < best.second) best = {{sketch, knobs}, ms};
  }
  return best;
}

}  // namespace runnel
