#pragma once

#include <random>

#include "engine/measure/runner.h"
#include "sessions/log/records.h"

namespace runnel {

/// How one of a session's tasks is checked and timed at one choice of its sizes. Its time limit follows from
/// its size.
RunnerTask runner_task_for(const SessionHeader& header, const Task& task, const SizeValues& sizes = {});

/// Checks and times one task's kernels at all the sizes that count. A task without a range has just one.
class TaskBench {
 public:
  /// `header`, `task` and `runner` must outlive it. `seed` draws the sizes that are checked beside the ends.
  TaskBench(const SessionHeader& header, const Task& task, Runner& runner,
            std::optional<double> timeout_s = {}, uint64_t seed = 0);

  /// The first kernel that passed, with which all later ones are compared.
  const std::optional<KernelImage>& baseline() const { return timed_.front().baseline; }
  void set_baseline(const KernelImage& image);
  /// If `result` is a failure that `measure_each` gave at some sizes, later kernels are checked there too.
  void check_also_where_it_failed(const Measurement& result);
  bool is_mostly_one_value() const { return timed_.back().test.is_mostly_one_value; }
  /// That of the middle timed size, at which a schedule is first shown.
  RunnerTask& typical_test() { return timed_[timed_.size() / 2]; }

  /// As `Runner::measure`, at each timed size in turn. It ends with the first size at which one fails.
  std::vector<std::vector<Measurement>> race_by_size(const std::vector<const KernelImage*>& kernels,
                                                     TimingSettings settings);
  /// The same, with one result for each kernel.
  std::vector<Measurement> race(const std::vector<const KernelImage*>& kernels,
                                const TimingSettings& settings);

  /// As `Runner::measure_each`. Over a range, a kernel must also be right at both ends and at a size that is
  /// drawn for this call. `next_timing` gets the position of a timed size.
  void measure_each(std::span<const KernelImage* const> kernels,
                    const std::function<std::optional<TimingSettings>(size_t)>& next_timing,
                    const std::function<void(size_t, Measurement)>& take);

 private:
  RunnerTask test_at(const SizeValues& sizes) const;
  SizeValues drawn_sizes();

  const SessionHeader& header_;
  const Task& task_;
  Runner& runner_;
  std::optional<double> timeout_s_;
  std::mt19937_64 random_;
  std::vector<RunnerTask> timed_;
  std::vector<RunnerTask> ends_;  ///< Of the range, and the sizes at which kernels have failed.
};

}  // namespace runnel
