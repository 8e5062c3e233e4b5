#include "app/cli/flags.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/search/policy.h"
#include "engine/support/text.h"

namespace runnel::cli {
namespace {

CLI::Validator above_zero() {
  const auto check = [](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    if (text.find(',') != std::string::npos)
      return fmt::format("'{}' has a comma; decimals take a point", text);
    return std::isfinite(value) && value > 0 ? "" : fmt::format("'{}' is not a number above 0", text);
  };
  return {check, ""};
}

/// Letter case and spaces around a name do not matter.
std::string keyword(const std::string& text) { return as_keyword(text); }

void add_target_flags(CLI::App& command, TargetRequest& target) {
  command.add_option("--target", target.name, "auto, cpu, cpu:ISA, cuda or cuda:PRESET")
      ->capture_default_str();
  command.add_option("--device", target.device, "Which GPU, as `runnel devices` numbers them");
  command.add_option("--threads", target.threads, "CPU threads; one for each full core by default")
      ->check(above_zero());
}

void add_budget_flags(CLI::App& command, TuneSettings& tune) {
  const auto budget = [&](const char* name, auto& value, const char* meaning) {
    command.add_option(name, value, meaning)->check(above_zero());
  };
  budget("--time", tune.seconds, "Seconds for this call; 60 if no budget is given");
  budget("--trials", tune.trials, "Trials for this call");
  budget("--task-time", tune.task_seconds, "Seconds for each task in this call");
  budget("--task-trials", tune.task_trials, "Trials for each task in this call");
  budget("--early-stop", tune.early_stop, "Retires a task after this many trials without a gain");
  budget("--session-early-stop", tune.session_early_stop,
         "Ends after this many trials without a gain for the whole workload");
}

void add_search_flags(CLI::App& command, TuneSettings& tune) {
  command.add_option("--seed", tune.seed, "Seeds the search");
  command.add_option("--search", tune.search, "The search policy")
      ->transform(keyword)
      ->check(CLI::IsMember(policy_names()))
      ->capture_default_str();
  command.add_flag("--refine,!--no-refine", tune.refine,
                   "Whether Droplet follows the search; it does by default");
  static const std::map<std::string, CostModelKind> kinds{{"neural", CostModelKind::Neural},
                                                          {"analytic", CostModelKind::Analytic},
                                                          {"xgboost", CostModelKind::Xgboost}};
  const auto set_model = [&tune](const std::string& name) { tune.cost_model = kinds.at(name); };
  command.add_option_function<std::string>("--cost-model", set_model, "neural by default")
      ->transform(keyword)
      ->check(CLI::IsMember(kinds));
  command.add_option("--weights", tune.weights,
                     "A file from `runnel model train`, in place of the shipped model");
  command.add_option("--from", tune.from, "A session that seeds the model and the starting points")
      ->type_name("SESSION")
      ->allow_extra_args(false);
  const std::map<std::string, bool*> parts{{"prior", &tune.model_parts.prior},
                                           {"pretraining", &tune.model_parts.pretraining},
                                           {"refits", &tune.model_parts.refits},
                                           {"smoothing", &tune.descent.smooths},
                                           {"log-scaling", &tune.descent.steps_in_logarithms}};
  const auto turn_off = [parts](const std::vector<std::string>& names) {
    for (const std::string& name : names) *parts.at(name) = false;
  };
  command
      .add_option_function<std::vector<std::string>>("--without", turn_off, "Turns a part of the search off")
      ->transform(keyword)
      ->check(CLI::IsMember(parts))
      ->allow_extra_args(false);
}

}  // namespace

void add_workload_flags(CLI::App& command, Options& o) {
  command
      .add_option("workload", o.workload,
                  "An ONNX model, an expression file, or an operator such as dense:m=128,n=768,k=768")
      ->required();
  command.add_option("--dim", o.dimensions, "Binds a symbolic dimension")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
  add_target_flags(command, o.target);
}

void add_tune_flags(CLI::App& command, Options& o) {
  add_workload_flags(command, o);
  TuneSettings& tune = o.tune;
  command.add_option("--session", o.session, "The folder for the log; an existing session resumes")
      ->required();
  add_budget_flags(command, tune);
  add_search_flags(command, tune);
  command.add_flag("--predict-only", o.predict_only, "Searches and compiles without running anything");
  command.add_option("--number", tune.number, "Runs in one sample; adaptive by default")->check(above_zero());
  command.add_option("--repeat", tune.repeat, "Samples of a candidate; adaptive by default")
      ->check(above_zero());
  command.add_option("--timeout", tune.timeout_s, "Seconds that one run of a candidate may take")
      ->check(above_zero());
  command
      .add_option("--build-timeout", tune.build_timeout_s, "Seconds to compile and link one; 120 by default")
      ->check(above_zero());
  command
      .add_option("--worker", tune.workers,
                  "Times on the worker that this starts, as in 'ssh HOST runnel-worker'; may be repeated")
      ->type_name("COMMAND")
      ->allow_extra_args(false);
  command
      .add_option("--launch-timeout", tune.launch_timeout_s,
                  "Seconds to wait for a worker to start or come back; 120 by default")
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
      ->transform(keyword)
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

void add_collect_flags(CLI::App& command, Options& o) {
  command.add_option("--output", o.output, "The folder for the sessions; an unfinished one resumes")
      ->required();
  add_target_flags(command, o.target);
  command.add_option("--tasks", o.collection.tasks, "How many to generate")
      ->check(above_zero())
      ->capture_default_str();
  command.add_option("--trials", o.collection.trials, "For each task")
      ->check(above_zero())
      ->capture_default_str();
  command.add_option("--passes", o.collection.passes, "How often each schedule is timed again")
      ->check(CLI::Range(0, 100))
      ->capture_default_str();
  command.add_option("--seed", o.collection.seed, "Another seed gives other tasks");
}

void add_train_flags(CLI::App& command, Options& o) {
  command.add_option("sessions", o.folders, "Sessions, or folders of them")->required();
  command.add_option("--output", o.output, "The weights file")->required();
}

void add_score_flags(CLI::App& command, Options& o) {
  command.add_option("sessions", o.folders, "Sessions, or folders of them")->required();
  command.add_option("--weights", o.tune.weights, "Scores this file, not the shipped model");
}

}  // namespace runnel::cli
