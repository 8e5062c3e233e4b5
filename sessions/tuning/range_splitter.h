#pragma once

#include "engine/search/space.h"
#include "sessions/tuning/task_bench.h"
#include "sessions/tuning/tuning_context.h"

namespace runnel {

/// Finds the parts of a task's range on which another schedule beats its best. All parts pack the constants
/// alike, so that a model holds each weight once.
class RangeSplitter {
 public:
  /// `space` and `bench` must outlive it.
  RangeSplitter(TuningContext& context, size_t task, const SearchSpace& space, TaskBench& bench)
      : context_(context), task_(task), space_(space), bench_(bench) {}

  /// Races the best against its rivals at each timed size, and logs the split. Without `has_new_rivals` it
  /// does nothing while the log's split is of the present best.
  void run(bool has_new_rivals);

  /// Some timed sizes, by position, with the schedule that serves each. Over many calls, a size comes about
  /// as often as it matters to the model.
  std::map<size_t, Schedule> next_to_improve(size_t count);

 private:
  struct Entrant {
    int trial;
    Schedule schedule;
  };

  /// The best comes first.
  std::vector<Entrant> entrants(const Trial& best);
  const std::string& layout_of(const Entrant& entrant);
  /// At each timed size, how much of a gain counts, from 0 to 1.
  std::vector<double> weights() const;
  /// The scale from which `later` takes over, between two timed sizes. `ratios` are the measured
  /// ln(later / earlier) at those two.
  int64_t crossing(const Schedule& earlier, const Schedule& later, const std::array<SizeValues, 2>& ends,
                   const std::array<double, 2>& ratios) const;

  TuningContext& context_;
  size_t task_;
  const SearchSpace& space_;
  TaskBench& bench_;
  std::map<size_t, int> looks_;  ///< How often `next_to_improve` has given each size.
  std::map<int, std::string> layouts_;
  std::map<int, KernelImage> images_;  ///< Of the last race's entrants.
};

}  // namespace runnel
