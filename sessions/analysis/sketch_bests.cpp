#include "sessions/analysis/sketch_bests.h"

#include <algorithm>
#include <cmath>

namespace runnel {
namespace {

/// Lower is better. A lucky first timing does not unseat the winner of the races.
std::pair<bool, double> sketch_rank(const SketchBest& entry) {
  return {!entry.holds_best, entry.timing ? entry.timing->ms : HUGE_VAL};
}

std::string sketch_standing(const SketchBest& entry, const std::optional<Timing>& overall) {
  if (entry.holds_best) return "the best";
  if (entry.timing) return overall ? contest_text(*entry.timing, *overall) : "-";
  return entry.trials > 0 ? "all failed" : "not tried";
}

}  // namespace

std::vector<SketchBest> sketch_bests(const SessionState& state, size_t task, const SearchSpace* space) {
  const TaskProgress& progress = state.progress(task);
  std::map<std::string, SketchBest> by_name;
  for (size_t sketch = 0; space != nullptr && sketch < space->sketch_count(); ++sketch)
    by_name.try_emplace((*space)[sketch].sketch().name);
  for (const size_t position : progress.trials) {
    SketchBest& entry = by_name[state.trials()[position].sketch];
    const std::optional<Timing> timing = timing_of(state, position);
    ++entry.trials;
    if (!timing) {
      ++entry.failures;
    } else if (std::pair(position != progress.best, timing->ms) < sketch_rank(entry)) {
      entry.best = position;
      entry.timing = timing;
      entry.holds_best = position == progress.best;
    }
  }
  const std::optional<Timing> overall = progress.best ? timing_of(state, *progress.best) : std::nullopt;
  std::vector<SketchBest> bests;
  for (auto& [name, entry] : by_name) {
    entry.sketch = name;
    entry.ties = !entry.holds_best && entry.timing && overall && is_tie(*entry.timing, *overall);
    entry.standing = sketch_standing(entry, overall);
    bests.push_back(std::move(entry));
  }
  std::ranges::stable_sort(bests, {}, sketch_rank);
  return bests;
}

}  // namespace runnel
