#include "sessions/tuning/task_bench.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "engine/support/statistics.h"

namespace runnel {
namespace {

/// One measurement from those at each size, which all passed.
Measurement over_range(const std::vector<Measurement>& by_size) {
  Measurement all{TrialStatus::Ok, by_size.front().message};
  size_t count = 0;
  for (const Measurement& one : by_size) {
    all.by_size_ms.push_back(one.latency_ms().value());
    all.is_disturbed |= one.is_disturbed;
    count = std::max(count, one.samples_ms.size());
  }
  for (size_t sample = 0; sample < count; ++sample) {
    std::vector<double> each(by_size.size());
    std::ranges::transform(by_size, each.begin(), [&](const Measurement& one) {
      return one.samples_ms[sample % one.samples_ms.size()];
    });
    all.samples_ms.push_back(geometric_mean(each));
  }
  return all;
}

/// The sizes share the time that one would get, in part.
TimingSettings shared_among(TimingSettings settings, size_t sizes) {
  settings.budget_ms /= std::sqrt(static_cast<double>(sizes));
  return settings;
}

std::string failure_at(const SizeValues& sizes, const std::string& fault) {
  return "at " + sizes_text(sizes) + ", " + fault;
}

/// The sizes in a message of `failure_at`, which is all that a log keeps of them.
std::optional<SizeValues> sizes_in_failure(std::string_view message, const NamedSizes& named) {
  SizeValues sizes;
  for (const auto& [name, range] : named) {
    const std::string start = (sizes.empty() ? "at " : ", ") + name + " = ";
    if (!message.starts_with(start)) return {};
    message.remove_prefix(start.size());
    int64_t& value = sizes[name];
    const auto [end, error] = std::from_chars(message.data(), message.data() + message.size(), value);
    if (error != std::errc{} || value < range.low || value > range.high) return {};
    message.remove_prefix(end - message.data());
  }
  return sizes;
}

}  // namespace

RunnerTask runner_task_for(const SessionHeader& header, const Task& task, const SizeValues& sizes) {
  const Computation computation = at_sizes(task.computation, sizes);
  RunnerTask runner_task{.test = make_test_case(computation, task.cold_constants), .sizes = sizes};
  runner_task.test.follows_others = header.kernels_take_turns();
  // Allows for a kernel that runs at a hundredth of the device's nominal rate.
  runner_task.timeout_s += flop_count(computation) / (header.target.nominal_gflops() * 1e7);
  // Winograd's method and a turbo clock each beat the nominal rate, but not this far.
  double rate = 1;
  for (const MatrixInstruction* instruction : matrix_instructions_of(header.target))
    rate = std::max(rate, instruction->rate(header.target));
  runner_task.fastest_ms = flop_count(computation) / (header.target.nominal_gflops() * rate * 1e8);
  return runner_task;
}

TaskBench::TaskBench(const SessionHeader& header, const Task& task, Runner& runner,
                     std::optional<double> timeout_s, uint64_t seed)
    : header_(header), task_(task), runner_(runner), timeout_s_(timeout_s), random_(seed) {
  for (const SizeValues& sizes : task.timed_sizes) timed_.push_back(test_at(sizes));
  const NamedSizes named = task.computation.sizes();
  for (const SizeValues& end : {smallest_of(named), largest_of(named)}) {
    if (std::ranges::count(task.timed_sizes, end) == 0) ends_.push_back(test_at(end));
  }
}

RunnerTask TaskBench::test_at(const SizeValues& sizes) const {
  RunnerTask test = runner_task_for(header_, task_, sizes);
  test.timeout_s = timeout_s_.value_or(test.timeout_s);
  return test;
}

// On a logarithmic scale, since a small size has as many kinds of tail as a large one, and costs less.
SizeValues TaskBench::drawn_sizes() {
  SizeValues values;
  for (const auto& [name, range] : task_.computation.sizes()) {
    std::uniform_real_distribution<double> logarithm(std::log1p(range.low), std::log1p(range.high + 1));
    values[name] = std::clamp(static_cast<int64_t>(std::expm1(logarithm(random_))), range.low, range.high);
  }
  return values;
}

void TaskBench::check_also_where_it_failed(const Measurement& result) {
  if (result.status == TrialStatus::Ok || !task_.has_range()) return;
  const std::optional<SizeValues> sizes = sizes_in_failure(result.message, task_.computation.sizes());
  const auto is_there = [&](const RunnerTask& test) { return test.sizes == sizes; };
  if (sizes && std::ranges::none_of(timed_, is_there) && std::ranges::none_of(ends_, is_there))
    ends_.push_back(test_at(*sizes));
}

void TaskBench::set_baseline(const KernelImage& image) {
  for (std::vector<RunnerTask>* tests : {&timed_, &ends_}) {
    for (RunnerTask& test : *tests) test.baseline = image;
  }
}

std::vector<std::vector<Measurement>> TaskBench::race_by_size(const std::vector<const KernelImage*>& kernels,
                                                              TimingSettings settings) {
  settings = shared_among(settings, timed_.size());
  std::vector<std::vector<Measurement>> results;
  for (RunnerTask& test : timed_) {
    if (results.emplace_back(runner_.measure(test, kernels, settings)).front().status != TrialStatus::Ok)
      break;
  }
  return results;
}

std::vector<Measurement> TaskBench::race(const std::vector<const KernelImage*>& kernels,
                                         const TimingSettings& settings) {
  const std::vector<std::vector<Measurement>> by_size = race_by_size(kernels, settings);
  std::vector<Measurement> results = by_size.back();
  for (size_t k = 0; task_.has_range() && results[k].status == TrialStatus::Ok;) {
    std::vector<Measurement> own(by_size.size());
    std::ranges::transform(by_size, own.begin(), [&](const std::vector<Measurement>& all) { return all[k]; });
    results[k] = over_range(own);
    if (++k == results.size()) break;
  }
  return results;
}

// A worker makes new inputs for each size, so all kernels take one size before any takes the next.
void TaskBench::measure_each(std::span<const KernelImage* const> kernels,
                             const std::function<std::optional<TimingSettings>(size_t)>& next_timing,
                             const std::function<void(size_t, Measurement)>& take) {
  if (!task_.has_range())
    return runner_.measure_each(timed_.front(), kernels, [&] { return next_timing(0); }, take);

  std::map<size_t, std::vector<Measurement>> passing;
  for (size_t k = 0; k < kernels.size(); ++k) passing[k] = {};
  const auto try_at = [&](RunnerTask& test, const std::function<std::optional<TimingSettings>()>& timing) {
    std::vector<size_t> positions;
    std::vector<const KernelImage*> images;
    images.reserve(passing.size());
    for (const auto& [k, earlier] : passing) images.push_back(kernels[positions.emplace_back(k)]);
    auto earlier = std::exchange(passing, {});
    runner_.measure_each(test, images, timing, [&](size_t at, Measurement result) {
      const size_t k = positions[at];
      if (result.status != TrialStatus::Ok)
        return take(k, {result.status, failure_at(test.sizes, result.message)});
      (passing[k] = std::move(earlier[k])).push_back(std::move(result));
    });
  };
  for (size_t size = 0; size < timed_.size(); ++size) {
    try_at(timed_[size], [&] {
      const std::optional<TimingSettings> settings = next_timing(size);
      return settings ? std::optional(shared_among(*settings, timed_.size())) : settings;
    });
  }
  if (passing.empty()) return;
  const auto once = [] { return std::optional(TimingSettings{.number = 1, .repeat = 1}); };
  for (RunnerTask& end : ends_) try_at(end, once);
  RunnerTask drawn = test_at(drawn_sizes());
  try_at(drawn, once);
  for (auto& [k, results] : passing) {
    results.resize(timed_.size());
    take(k, over_range(results));
  }
}

}  // namespace runnel
