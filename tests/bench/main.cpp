#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "engine/support/error.h"
#include "engine/target/host_cpu.h"
#include "tests/bench/gpu_commands.h"

#include "engine/runtime/device.h"
#include "tests/bench/advice.h"
#include "tests/bench/busy.h"
#include "tests/bench/descent.h"
#include "tests/bench/kernel_sum.h"
#include "tests/bench/replay.h"
#include "tests/bench/retime.h"
#include "tests/support/conformance.h"

namespace runnel::bench {
namespace {

int report_conformance(const std::string& folder) {
  const testing::Conformance result = testing::run_conformance(folder);
  for (const auto& [name, reason] : result.refused) fmt::print("refused {}: {}\n", name, reason);
  for (const auto& [name, fault] : result.wrong) fmt::print("WRONG {}: {}\n", name, fault);
  fmt::print("{} passed, {} refused, {} wrong\n", result.passed, result.refused.size(), result.wrong.size());
  return result.wrong.empty() ? 0 : 1;
}

int report_limits(int threads) {
  const DeviceLimits limits = open_device(probe_host_cpu(threads))->measure_limits(0.5, true);
  fmt::print("{{\"gflops\": {:.1f}, \"cache_gb_s\": {:.1f}, \"memory_gb_s\": {:.1f}}}\n", limits.gflops,
             limits.cache_gb_s.back(), limits.memory_gb_s);
  return 0;
}

CLI::App* add_busy_command(CLI::App& app, BusyOptions& options) {
  CLI::App* busy = app.add_subcommand("busy", "Measures schedules many times beside busy processes");
  busy->add_option("operators", options.workloads)->capture_default_str();
  busy->add_option("--measurements", options.measurements)
      ->check(CLI::Range(1, 10000))
      ->capture_default_str();
  busy->add_option("--processes", options.processes)->check(CLI::Range(0, 1024))->capture_default_str();
  return busy;
}

int dispatch(int argc, char** argv) {
  Options options;
  CLI::App app("The native parts of Runnel's benchmarks and checks.", "runnel-bench");
  app.require_subcommand(1);
  CLI::App* ranking = app.add_subcommand("gpu-ranking", "Ranks a table of timings with the cost model");
  ranking->add_flag("--predictions", options.predictions,
                    "Prints only a predicted time in microseconds for each row");
  CLI::Option* analytic = ranking->add_flag("--analytic", options.analytic, "Uses the prior alone");
  ranking
      ->add_option("--held-out", options.folds,
                   "Trains anew for each of this many groups of shapes, without it")
      ->excludes(analytic);
  ranking->add_option("--above", options.above_us,
                      "Scores only the problems whose best takes more microseconds");
  CLI::App* train = app.add_subcommand("gpu-train", "Trains the shipped networks on tables of timings");
  train->add_option("--output", options.output, "The weights file")->required();
  CLI::App* resources =
      app.add_subcommand("gpu-resources", "Compares the resource formulas with NVRTC's report");
  resources->add_option("--schedules", options.schedules)
      ->check(CLI::Range(1, 100000))
      ->capture_default_str();
  for (CLI::App* command : {ranking, train}) {
    command->add_option("tables", options.tables, "CSV files")->required();
    command->add_option("--sessions", options.sessions,
                        "Any training also takes the timings in these folders");
  }
  CLI::App* code =
      app.add_subcommand("gpu-code", "Reports the main loop of each operator's best predicted schedule");
  code->add_option("operators", options.workloads, "The suite by default");
  code->add_option("--types", options.types)->check(CLI::IsMember(options.types))->capture_default_str();
  code->add_flag("--listing", options.listing, "Also prints the knobs and the loop");
  code->add_flag("--each-sketch", options.each_sketch,
                 "Also reports the best predicted schedule of each sketch");
  for (CLI::App* command : {ranking, train, resources, code}) {
    command->add_option("--preset", options.preset, "The GPU")->capture_default_str();
  }
  std::string cases = testing::kConformanceFolder;
  CLI::App* conformance = app.add_subcommand("conformance", "Runs a folder of ONNX test cases");
  conformance->add_option("folder", cases)->check(CLI::ExistingDirectory)->capture_default_str();
  int threads = 1;
  CLI::App* limits = app.add_subcommand("limits", "Measures the CPU's arithmetic rate and bandwidths");
  limits->add_option("--threads", threads)->check(CLI::Range(1, 1024))->capture_default_str();
  std::vector<std::string> sessions;
  CLI::App* replay =
      app.add_subcommand("replay", "Races again the schedules that sessions had as their best");
  replay->add_option("sessions", sessions)->required();
  CLI::App* kernel_sum = app.add_subcommand("kernel-sum", "Sets a session's kernels against its whole model");
  kernel_sum->add_option("session", sessions)->required()->expected(1);
  CLI::App* retime = app.add_subcommand("retime", "Times the best schedules of sessions again");
  retime->add_option("sessions", sessions)->required();
  CLI::App* advice = app.add_subcommand("advice", "Tries the first piece of advice for ten bad schedules");
  DescentOptions race;
  CLI::App* descent = app.add_subcommand("descent", "Races search policies against a frozen cost model");
  descent->add_option("workload", race.workload)->required();
  descent->add_option("--target", race.target)->capture_default_str();
  descent->add_option("--policies", race.policies)->capture_default_str();
  descent->add_option("--seeds", race.seeds)->capture_default_str();
  descent->add_option("--seconds", race.seconds, "Of each run")->capture_default_str();
  BusyOptions load;
  CLI::App* busy = add_busy_command(app, load);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (code->parsed()) return gpu_code(options);
  if (descent->parsed()) return race_policies(race);
  if (busy->parsed()) return measure_beside_busy_processes(load);
  if (advice->parsed()) return try_advice();
  if (replay->parsed()) return replay_sessions(sessions);
  if (retime->parsed()) return retime_best(sessions);
  if (kernel_sum->parsed()) return report_kernel_sum(sessions.front());
  if (limits->parsed()) return report_limits(threads);
  if (conformance->parsed()) return report_conformance(cases);
  return (ranking->parsed() ? gpu_ranking : train->parsed() ? gpu_train : gpu_resources)(options);
}

}  // namespace
}  // namespace runnel::bench

int main(int argc, char** argv) {
  try {
    return runnel::bench::dispatch(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "runnel-bench: %s\n", error.what());
    return dynamic_cast<const runnel::InputError*>(&error) != nullptr ? 2 : 1;
  }
}
