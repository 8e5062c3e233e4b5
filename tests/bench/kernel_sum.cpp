#include "tests/bench/kernel_sum.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/backend/backend.h"
#include "engine/deploy/compiled_model.h"
#include "engine/support/stopwatch.h"
#include "sessions/exports/apply.h"
#include "sessions/log/log.h"
#include "sessions/tuning/task_bench.h"

namespace runnel::bench {
namespace {

/// The tasks share this many pairs of timings by their part of the model. Each has at least one.
constexpr double kPairs = 20;
constexpr double kModelSeconds = 0.05;

double whole_ms(CompiledModel& model) {
  std::vector<double> samples;
  for (const Stopwatch total; total.seconds() < kModelSeconds;) {
    const Stopwatch watch;
    model.run();
    samples.push_back(watch.milliseconds());
  }
  return median(samples);
}

}  // namespace

int report_kernel_sum(const std::string& folder) {
  const SessionState state = read_session(folder);
  const SessionHeader& header = state.header();
  const std::optional<double> total_ms = state.total_ms(&TaskProgress::best_ms);
  if (header.workload_path.empty() || !total_ms)
    throw InputError("the session has no model with every kernel timed");
  GivenInputs given;
  const Partition partition = load_workload(workload_of(header), header.target, given);
  if (!header.holds(partition.tasks)) throw InputError("the session's model has changed");
  const std::vector<AppliedSchedule> schedules = apply_schedules(partition.tasks, header.target, &state);
  CompiledModel model(partition, schedules, header.target);
  model.set_inputs(given);
  model.run();

  Runner runner(header.target, [] { return false; });
  double sum = 0;
  for (size_t t = 0; t < schedules.size(); ++t) {
    const Task& task = state.tasks()[t];
    const KernelImage image = testing::compile(schedules[t].nest, header.target);
    RunnerTask runner_task = runner_task_for(header, task);
    std::vector<double> shares(
        static_cast<size_t>(std::ceil(kPairs * task.count * state.progress(t).best_ms.value() / *total_ms)));
    for (double& share : shares) {
      const Measurement alone = runner.measure(runner_task, {&image}, {}).front();
      if (alone.status != TrialStatus::Ok) throw SystemError(task.name + " failed: " + alone.message);
      share = task.count * alone.latency_ms().value() / whole_ms(model);
    }
    sum += median(shares);
  }
  fmt::print("{:.3f}\n", sum);
  return 0;
}

}  // namespace runnel::bench
