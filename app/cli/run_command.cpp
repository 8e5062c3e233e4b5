#include <fmt/format.h>

#include "app/cli/loaded_model.h"
#include "engine/deploy/compiled_model.h"
#include "engine/deploy/export_library.h"
#include "engine/io/npy.h"
#include "engine/support/earlier_output.h"
#include "engine/support/statistics.h"
#include "sessions/analysis/timing.h"
#include "sessions/analysis/wording.h"

namespace runnel::cli {
namespace {

/// `item` is "[NAME=]FILE", and both of those may hold the sign.
bool names_file(std::string_view item, const std::filesystem::path& file) {
  std::error_code error;
  if (std::filesystem::equivalent(item, file, error)) return true;
  const size_t sign = item.find('=');
  return sign != std::string_view::npos && names_file(item.substr(sign + 1), file);
}

/// Throws `InputError` if the outputs would destroy other data.
void check_output_folder(const Options& options) {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(options.output, error)) {
    const std::filesystem::path& file = entry.path();
    if (!file.filename().string().starts_with("output_") || file.extension() != ".npy") continue;
    check_replaceable(file, "a tensor", {"\x93NUMPY"});
    for (const std::string& item : options.inputs) {
      if (!names_file(item, file)) continue;
      throw InputError(
          fmt::format("'{}' is an input of this run; choose another folder for the outputs", file.string()));
    }
  }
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

void print_profile(const Partition& partition, const std::vector<double>& profile, const SizeValues& sizes) {
  std::vector<std::vector<std::string>> rows{{"task", "count", "each", "in all", "GFLOP/s"}};
  for (size_t t = 0; t < profile.size(); ++t) {
    Task task = partition.tasks[t];
    task.flops = task.flops_at(sizes);
    rows.push_back({task.name, std::to_string(task.count), time_text(profile[t]),
                    time_text(profile[t] * task.count), figure_text(gflops(task, profile[t]))});
  }
  print_table(rows);
}

}  // namespace

int run_command(const Options& options) {
  check_output_folder(options);
  const auto [session, target, workload, given, partition, sizes, schedules] = LoadedModel(options);
  CompiledModel model(partition, schedules, target);
  model.set_inputs(given, sizes);
  const std::vector<double> samples = model.time_runs(options.runs, 1);
  for (size_t o = 0; !options.output.empty() && o < partition.graph.outputs.size(); ++o) {
    write_npy(std::filesystem::path(options.output) / fmt::format("output_{}.npy", o), model.output(o));
  }
  const std::vector<double> profile =
      options.profile ? profile_tasks(model, partition, samples.size()) : std::vector<double>{};

  Timing timing{median(samples)};
  if (samples.size() > 1) timing.interval = median_interval(samples);

  Json json{{"target", target.kind_name()},
            {"device", target.description()},
            {"latency_ms", timing.ms},
            {"runs", samples.size()}};
  if (!sizes.empty()) json["sizes"] = sizes;
  json.update(accuracy_json(partition.graph));
  json.update(schedules_json(partition.tasks, schedules));
  for (size_t t = 0; t < profile.size(); ++t) json["tasks"][t]["latency_ms"] = profile[t];
  if (options.json) {
    print_json(json);
    return 0;
  }
  if (options.profile) print_profile(partition, profile, sizes);
  fmt::print("{}{}, the median of {} runs on the {} target: {}\n{}{}\n", timing_text(timing),
             sizes.empty() ? "" : " at " + sizes_text(sizes), samples.size(), target.kind_name(),
             target.description(), kernel_counts_text(json), session ? "" : ", since no session is given");
  return 0;
}

}  // namespace runnel::cli
