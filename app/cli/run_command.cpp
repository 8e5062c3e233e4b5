#include <fmt/format.h>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/deploy/compiled_model.h"
#include "engine/support/error.h"
#include "engine/support/statistics.h"
#include "engine/support/stopwatch.h"
#include "engine/support/usable_cores.h"

#include "engine/io/npy.h"
#include "sessions/analysis/wording.h"

namespace runnel::cli {
namespace {

/// Long enough for the caches to fill and the threads to settle on their cores.
constexpr double kWarmUpSeconds = 0.1;
constexpr size_t kMinRuns = 3;
constexpr size_t kMaxRuns = 1000;

std::vector<double> time_runs(CompiledModel& model, int runs) {
  const Stopwatch warm_up;
  do {
    model.run();
  } while (warm_up.seconds() < kWarmUpSeconds);
  std::vector<double> samples;
  const Stopwatch total;
  while (runs > 0 ? std::ssize(samples) < runs
                  : samples.size() < kMinRuns || (total.seconds() < 1 && samples.size() < kMaxRuns)) {
    const Stopwatch watch;
    model.run();
    samples.push_back(watch.milliseconds());
  }
  return samples;
}

/// For each task, the median time of its kernels inside the model.
std::vector<double> profile_tasks(CompiledModel& model, const Partition& partition, size_t runs) {
  std::vector<std::vector<double>> samples(partition.tasks.size());
  for (size_t run = 0; run < runs; ++run) {
    const std::vector<double> times = model.time_nodes();
    for (size_t node = 0; node < times.size(); ++node) {
      samples[partition.task_of_node[node]].push_back(times[node]);
    }
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

void print_profile(const Partition& partition, const std::vector<double>& profile) {
  std::vector<std::vector<std::string>> rows{{"task", "count", "ms each", "ms in all", "GFLOP/s"}};
  for (size_t t = 0; t < profile.size(); ++t) {
    const Task& task = partition.tasks[t];
    rows.push_back({task.name, std::to_string(task.count), figure_text(profile[t]),
                    figure_text(profile[t] * task.count), figure_text(gflops(task, profile[t]))});
  }
  print_table(rows);
}

}  // namespace

int run_command(const Options& options) {
  std::optional<SessionState> session;
  if (!options.session.empty()) session = open_session(options.session);
  const std::optional<Target> tuned_on =
      session && !session->header().predict_only ? std::optional(session->header().target) : std::nullopt;
  const Target asked = choose_target(options.target, tuned_on);
  const Target target = within_threads(asked, usable_threads(), tuned_on);
  if (const std::string shortage = too_many_threads_text(asked.cpu.threads, usable_threads());
      !shortage.empty()) {
    fmt::print(stderr, "The model runs on fewer threads: {}\n", shortage);
  }
  if (target.gpu.preset) throw InputError(target.description() + " is no device, so nothing can run on it");
  GivenInputs given = read_given_inputs(options.inputs);
  Workload workload = options.chosen_workload();
  if (session) workload.graph_revision = session->header().workload.graph_revision;
  const Partition partition = load_workload(workload, target, given);
  given.for_inputs(partition.graph);  // An input that does not fit should show before anything is compiled.
  const std::vector<AppliedSchedule> schedules =
      apply_schedules(partition.tasks, target, session ? &*session : nullptr);
  if (session || options.strict) report_defaults(partition.tasks, schedules, options.strict);

  CompiledModel model(partition, schedules, target);
  model.set_inputs(given);
  const std::vector<double> samples = time_runs(model, options.runs);
  for (size_t o = 0; !options.output.empty() && o < partition.graph.outputs.size(); ++o) {
    write_npy(std::filesystem::path(options.output) / fmt::format("output_{}.npy", o), model.output(o));
  }
  const std::vector<double> profile =
      options.profile ? profile_tasks(model, partition, samples.size()) : std::vector<double>{};

  Json json{{"target", target.kind_name()},
            {"device", target.description()},
            {"latency_ms", median(samples)},
            {"runs", samples.size()}};
  json.update(schedules_json(partition.tasks, schedules));
  for (size_t t = 0; t < profile.size(); ++t) json["tasks"][t]["latency_ms"] = profile[t];
  if (options.json) {
    print_json(json);
    return 0;
  }
  if (options.profile) print_profile(partition, profile);
  fmt::print("{} ms, the median of {} runs on the {} target: {}\n{}{}\n", figure_text(median(samples)),
             samples.size(), target.kind_name(), target.description(), kernel_counts_text(json),
             session ? "" : ", since no session is given");
  return 0;
}

}  // namespace runnel::cli
