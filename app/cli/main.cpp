#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cmath>

#include "app/cli/commands.h"
#include "engine/search/policy.h"
#include "engine/support/error.h"

namespace runnel::cli {
namespace {

CLI::Validator above_zero() {
  const auto check = [](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return std::isfinite(value) && value > 0 ? "" : fmt::format("'{}' is not a number above 0", text);
  };
  return {check, ""};
}

void add_workload_flags(CLI::App& command, Options& o) {
  command
      .add_option("workload", o.workload,
                  "An ONNX model, an expression file, or an operator such as dense:m=128,n=768,k=768")
      ->required();
  command.add_option("--dim", o.dimensions, "Binds a symbolic dimension")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
  command.add_option("--target", o.target.name, "auto, cpu, cpu:ISA, cuda or cuda:PRESET")
      ->capture_default_str();
  command.add_option("--device", o.target.device, "Which GPU, as `runnel devices` numbers them");
  command.add_option("--threads", o.target.threads, "CPU threads; all cores by default")->check(above_zero());
}

void add_tune_flags(CLI::App& command, Options& o) {
  add_workload_flags(command, o);
  TuneSettings& tune = o.tune;
  command.add_option("--session", o.session, "The folder for the log; an existing session resumes")
      ->required();
  command.add_option("--time", tune.seconds, "Seconds for this call; 60 if no budget is given")
      ->check(above_zero());
  command.add_option("--trials", tune.trials, "Trials for this call")->check(above_zero());
  command.add_option("--early-stop", tune.early_stop, "Retires a task after this many trials without a gain")
      ->check(above_zero());
  command.add_flag("--predict-only", o.predict_only, "Searches and compiles without running anything");
  command.add_option("--seed", tune.seed, "Seeds the search");
  command.add_option("--search", tune.search, "The search policy")
      ->check(CLI::IsMember(policy_names()))
      ->capture_default_str();
  const auto set_model = [&tune](const std::string& name) {
    tune.cost_model = name == "neural" ? CostModelKind::Neural : CostModelKind::Analytic;
  };
  command.add_option_function<std::string>("--cost-model", set_model, "neural by default")
      ->check(CLI::IsMember({"neural", "analytic"}));
  command.add_option("--number", tune.number, "Runs in one sample; adaptive by default")->check(above_zero());
  command.add_option("--repeat", tune.repeat, "Samples of a candidate; adaptive by default")
      ->check(above_zero());
  command.add_option("--timeout", tune.timeout_s, "Seconds that one run of a candidate may take")
      ->check(above_zero());
}

void add_show_flags(CLI::App& command, Options& o) {
  command.add_option("session", o.session, "The session's folder")->required();
  command.add_option("--task", o.task, "Only this task");
  command.add_flag("--loops", o.loops, "The best schedule's tile sizes and loop nest");
  command.add_flag("--features", o.features, "Its feature formulas and their values");
  command.add_flag("--source", o.source, "Its LLVM IR or CUDA source");
}

void add_run_flags(CLI::App& command, Options& o) {
  add_workload_flags(command, o);
  command.add_option("--session", o.session, "Takes the best schedules from this session");
  command.add_flag("--strict", o.strict, "Fails if any kernel is not tuned");
  command.add_option("--input", o.inputs, "A .npy or .pb tensor")
      ->type_name("[NAME=]FILE")
      ->allow_extra_args(false);
  command.add_option("--output", o.output, "The folder for output_0.npy and so on");
  command.add_option("--repeat", o.runs, "Timed runs; about a second's worth by default")
      ->check(above_zero());
  command.add_flag("--profile", o.profile, "Also times each task inside the model");
}

void add_export_flags(CLI::App& command, Options& o) {
  command.add_option("session", o.session, "The session's folder")->required();
  command.add_option("--format", o.format, "What to write")
      ->check(CLI::IsMember({"jsonl", "csv", "t4", "library"}))
      ->capture_default_str();
  command.add_option("--output", o.output, "The file or folder to write")->required();
  command.add_option("--task", o.task, "csv and t4: only this task");
  command.add_option("--name", o.name, "library: names its files and functions")->capture_default_str();
  command.add_option("--workload", o.workload, "library: this model instead of the session's own");
  command.add_option("--dim", o.dimensions, "library: binds a symbolic dimension")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
  command.add_option("--input", o.inputs, "library: replaces a constant, such as an operator's w")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false);
  command.add_flag("--strict", o.strict, "library: fails if any kernel is not tuned");
}

int dispatch(int argc, char** argv) {
  Options options;
  CLI::App app("Runnel finds fast loop schedules for neural networks by gradient descent.", "runnel");
  app.set_version_flag("--version", "runnel " RUNNEL_VERSION);
  app.add_flag("--json", options.json, "Prints one JSON object");
  app.require_subcommand(0, 1);
  std::map<const CLI::App*, int (*)(const Options&)> actions;
  const auto command = [&](const char* name, const char* summary,
                           int (*action)(const Options&)) -> CLI::App& {
    CLI::App* added = app.add_subcommand(name, summary);
    added->add_flag("--json", options.json, "Prints one JSON object");
    actions[added] = action;
    return *added;
  };
  command("devices", "Lists the devices that Runnel can tune for", devices_command);
  add_workload_flags(command("tasks", "Lists a workload's distinct kernels", tasks_command), options);
  add_tune_flags(command("tune", "Tunes a workload", tune_command), options);
  add_show_flags(command("show", "Shows a session's results", show_command), options);
  add_run_flags(command("run", "Runs and times a workload", run_command), options);
  add_export_flags(command("export", "Exports a session's trials, or its model as a library", export_command),
                   options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadInput;
  }
  if (!app.get_subcommands().empty()) return actions.at(app.get_subcommands().front())(options);
  fmt::print(stderr, "{}", app.help());
  return kExitBadInput;
}

int report(const std::exception& error, int status) {
  std::fprintf(stderr, "runnel: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace runnel::cli

int main(int argc, char** argv) {
  try {
    const int status = runnel::cli::dispatch(argc, argv);
    if (std::fflush(stdout) != 0) runnel::throw_errno("cannot write to standard output");
    return status;
  } catch (const runnel::InputError& error) {
    return runnel::cli::report(error, runnel::cli::kExitBadInput);
  } catch (const std::exception& error) {
    return runnel::cli::report(error, runnel::cli::kExitFailure);
  }
}
