#pragma once

/// A session's times at each of its typical sizes.

#include "sessions/log/state.h"

namespace runnel {

/// Which of a task's timed sizes belongs to one of the workload's typical sizes. A task is not timed where it
/// is empty.
std::optional<size_t> position_of(const SizeValues& sizes, const Task& task);

/// At each of a task's timed sizes. They are scaled to the task's own figures, which allow for drift. A list
/// is empty while nothing has been timed.
struct TimesBySize {
  std::vector<double> default_ms;
  std::vector<double> best_ms;  ///< Of the part that serves the size.
};
TimesBySize times_by_size(const SessionState& state, size_t task);

/// The sum of all kernels at one of the workload's typical sizes.
struct TotalAtSize {
  SizeValues sizes;
  std::optional<double> default_ms, best_ms;
};
/// It is empty for a session of fixed shapes.
std::vector<TotalAtSize> totals_by_size(const SessionState& state);

/// How much a task's timed sizes matter: each has the share of the model's time that the task takes there,
/// over the number of typical sizes. Those of all tasks add up to 1. It is empty unless `totals_by_size` has
/// every time.
std::vector<double> shares_by_size(const SessionState& state, size_t task);

}  // namespace runnel
