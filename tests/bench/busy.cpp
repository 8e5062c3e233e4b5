#include "tests/bench/busy.h"

#include <fmt/format.h>

#include <list>

#include "engine/measure/builder.h"
#include "engine/support/stopwatch.h"
#include "sessions/analysis/wording.h"
#include "sessions/log/bound.h"
#include "sessions/tuning/session.h"
#include "sessions/tuning/task_bench.h"

namespace runnel::bench {
namespace {

constexpr double kAllowedSpread = 1.5;

struct Figures {
  std::vector<double> trusted_ms;  ///< The figures that are not marked as disturbed.
  std::vector<double> marked_ms;
  double seconds = 0;

  double fastest_ms() const { return std::ranges::min(trusted_ms.empty() ? marked_ms : trusted_ms); }
  /// How many times as fast or as slow as their median the farthest of the trusted ones is.
  double spread() const {
    if (trusted_ms.empty()) return 1;
    const auto [low, high] = std::ranges::minmax(trusted_ms);
    return std::max(high / median(trusted_ms), median(trusted_ms) / low);
  }
};

/// A workload's default schedule, as a layer of a model whose weights fit no cache.
class Layer {
 public:
  explicit Layer(const std::string& workload)
      : header_(header_for({"unused", Workload{workload}, {"cpu"}}, {})) {
    Task& task = header_.tasks.front();
    task.count = 2;
    task.cold_constants = true;
    const SearchSpace space(task.computation, header_.target, true);
    image_ = build_all({space.concrete_nest(space.default_schedule())}, header_.target).front().image.value();
    work_ = work_in(task, space[space.default_schedule().sketch].sketch());
    test_ = runner_task_for(header_, task);
  }

  const SessionHeader& header() const { return header_; }
  const Work& work() const { return work_; }

  /// With the settings of a trial in a session whose best takes `best_ms`.
  Figures measure(Runner& runner, int times, double best_ms) {
    runner.measure(test_, {&image_}, {.repeat = 1});
    Figures figures;
    const Stopwatch watch;
    for (int time = 0; time < times; ++time) {
      const Measurement result = runner.measure(test_, {&image_}, {.hopeless_ms = 3 * best_ms}).front();
      (result.is_disturbed ? figures.marked_ms : figures.trusted_ms).push_back(result.latency_ms().value());
    }
    figures.seconds = watch.seconds();
    return figures;
  }

 private:
  SessionHeader header_;
  KernelImage image_;
  Work work_;
  RunnerTask test_;
};

std::string median_text(const std::vector<double>& times_ms, double quiet_ms) {
  if (times_ms.empty()) return "-";
  return fmt::format("{} ({:.2f}x)", time_text(median(times_ms)), median(times_ms) / quiet_ms);
}

void print_limits(const char* machine, const DeviceLimits& limits) {
  fmt::print("| {} | {:.0f} | {:.0f} | {:.0f} | {:.0f} | {:.1f} |\n", machine, limits.gflops,
             limits.cache_gb_s[0], limits.cache_gb_s[1], limits.cache_gb_s[2], limits.memory_gb_s);
}

}  // namespace

int measure_beside_busy_processes(const BusyOptions& options) {
  std::vector<Layer> layers(options.workloads.begin(), options.workloads.end());
  const Target target = layers.front().header().target;
  Runner runner(target, [] { return false; });
  const DeviceLimits quiet_limits = runner.probe(true);
  std::vector<Figures> quiet;
  quiet.reserve(layers.size());
  for (Layer& layer : layers) quiet.push_back(layer.measure(runner, options.measurements, 0));

  std::list<ChildProcess> busy;
  for (int process = 0; process < options.processes; ++process)
    busy.emplace_back(std::vector<std::string>{"sh", "-c", "while :; do :; done"});
  const DeviceLimits busy_limits = runner.probe(true);
  fmt::print(
      "| workload | machine | marked | median of the others | their spread | median of the marked | a "
      "measurement takes | fastest, of the roof as probed |\n| --- | --- | --- | --- | --- | --- | --- | --- "
      "|\n");
  bool passes = true;
  for (size_t at = 0; at < layers.size(); ++at) {
    const double quiet_ms = median(quiet[at].trusted_ms.empty() ? quiet[at].marked_ms : quiet[at].trusted_ms);
    const auto report = [&](const char* machine, const Figures& figures, const DeviceLimits& limits) {
      // The share that people are shown cannot exceed 1, so this is the one before any correction.
      const double share = bound_of(layers[at].work(), target, limits).ms / figures.fastest_ms();
      fmt::print("| {} | {} | {} of {} | {} | {:.2f}x | {} | {} | {:.0f}% |\n", options.workloads[at],
                 machine, figures.marked_ms.size(), options.measurements,
                 median_text(figures.trusted_ms, quiet_ms), figures.spread(),
                 median_text(figures.marked_ms, quiet_ms),
                 time_text(1e3 * figures.seconds / options.measurements), 100 * share);
      passes &= figures.spread() <= kAllowedSpread && share <= 1;
    };
    report("quiet", quiet[at], quiet_limits);
    report("busy", layers[at].measure(runner, options.measurements, quiet_ms), busy_limits);
  }
  fmt::print("\n| probe | GFLOP/s | L1 GB/s | L2 | L3 | memory |\n| --- | --- | --- | --- | --- | --- |\n");
  print_limits("quiet", quiet_limits);
  print_limits("busy", busy_limits);
  fmt::print("\n{}\n", passes ? "Passed." : "FAILED: a figure is far from its median, or above its roof.");
  return passes ? 0 : 1;
}

}  // namespace runnel::bench
