#include <fmt/format.h>

#include <cmath>

#include "app/cli/commands.h"
#include "engine/support/overloaded.h"
#include "engine/support/text.h"

namespace runnel::cli {
namespace {

std::string why_not_above_zero(const std::string& text) {
  if (text.find(',') != std::string::npos)
    return fmt::format("'{}' has a comma; decimals take a point", text);
  const double value = std::strtod(text.c_str(), nullptr);
  return std::isfinite(value) && value > 0 ? "" : fmt::format("'{}' is not a number above 0", text);
}

template <class Number>
CLI::Option* add_positive(CLI::App& command, const std::string& name, Number& value,
                          const std::string& help) {
  return command.add_option(name, value, help)->check(why_not_above_zero);
}

/// Letter case and spaces around a name do not matter.
void limit_to(CLI::Option* option, const std::vector<std::string>& choices) {
  option->transform([](const std::string& text) { return as_keyword(text); })->check(CLI::IsMember(choices));
}

void add_target_flags(CLI::App& command, TargetRequest& target) {
  command.add_option("--target", target.name, "auto, cpu, cpu:ISA[+EXTENSION...], cuda or cuda:PRESET")
      ->capture_default_str();
  command.add_option("--device", target.device, "Which GPU, as `runnel devices` numbers them");
  add_positive(command, "--threads", target.threads, "CPU threads; one for each full core by default");
}

void add_setting(CLI::App& command, const Setting& setting, TuneSettings& tune) {
  const std::string name = "--" + setting.flag;
  const std::string help =
      setting.meaning + (setting.unset.empty() ? "" : " (default: " + as_keyword(setting.unset) + ")");
  const Overloaded add{
      [&](bool& value) {
        return command.add_flag(name + ",!--no-" + setting.flag, value, help + "; on by default");
      },
      [&]<class Number>(std::optional<Number>& value) { return add_positive(command, name, value, help); },
      [&](std::vector<std::string>& values) {
        return command.add_option(name, values, help + "; may be repeated")->allow_extra_args(false);
      },
      [&](auto& value) { return command.add_option(name, value, help)->capture_default_str(); }};
  CLI::Option* option = std::visit([&](auto field) { return add(tune.*field); }, setting.field);
  if (!setting.choices.empty()) limit_to(option, setting.choices);
  if (!setting.value_name.empty()) option->type_name(setting.value_name);
}

/// A flag that may be given several times, with one value each.
void add_list(CLI::App& command, const char* name, std::vector<std::string>& values, const char* form,
              const char* help) {
  command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void add_precision_flag(CLI::App& command, Options& o, const std::string& help) {
  limit_to(command.add_option("--precision", o.precision, help + "; the session's own or exact by default"),
           precision_names());
}

void add_workload_flags(CLI::App& command, Options& o) {
  command
      .add_option(
          "workload", o.workload,
          "An ONNX model, an expression file, resnet18, or an operator such as dense:m=128,n=768,k=768")
      ->required();
  add_list(command, "--dim", o.dimensions, "NAME=N|A..B",
           "Gives a symbolic dimension one size, a range, or a sum of others");
  add_list(command, "--typical", o.typical, "NAME=N,N,...", "The sizes of a range that matter most");
  add_precision_flag(command, o, "What products may round their operands to");
  add_target_flags(command, o.target);
}

void add_tune_flags(CLI::App& command, Options& o) {
  add_workload_flags(command, o);

  command.add_option("--session", o.session, "The folder for the log; an existing session resumes")
      ->required();

  command.add_flag("--predict-only", o.predict_only, "Searches and compiles without running anything");
  command.add_flag("--mark-progress", o.marks_progress,
                   "For a program that shows progress: five lines a second, which start with 'progress: '");
  for (const Setting& setting : all_settings()) add_setting(command, setting, o.tune);
}

void add_show_flags(CLI::App& command, Options& o) {
  command.add_option("session", o.session, "The session's folder")->required();
  command.add_option("--task", o.task, "Only this task");
  command.add_flag("--loops", o.loops, "The best schedule's tile sizes and loop nest");
  command.add_flag("--passes", o.passes, "Its nest after each pass of the lowering");
  command.add_flag("--features", o.features, "Its feature formulas and their values");
  command.add_flag("--source", o.source, "Its LLVM IR or CUDA source");
  command.add_flag("--history", o.history, "The whole workload's best time, as the session went on");
  command.add_flag("--advice", o.advice, "What limits it, and what to try");
}

void add_request_flags(CLI::App& command, Options& o) {
  command.add_option("session", o.session, "The session's folder")->required();
  command.add_option("--task", o.task, "The task, if the session has several");
  add_setting(command, *std::ranges::find_if(all_settings(), &Setting::is_command), o.tune);
}

void add_try_flags(CLI::App& command, Options& o) {
  add_request_flags(command, o);
  command.add_option("--schedule", o.schedule,
                     "Such as 'm_reg=6 n_reg=2'; the rest is as in the task's best");
  command.add_flag("--descend", o.descends, "First runs gradient descent from there");
  add_list(command, "--lock", o.locked, "KNOB", "The descent and the sweep leave this knob alone");
  command.add_option("--sweep", o.swept, "Times each value of this knob")->type_name("KNOB");
}

void add_steer_flags(CLI::App& command, Options& o) {
  add_request_flags(command, o);
  ManualRequest& request = o.steering;
  CLI::Option* pin =
      add_positive(command, "--pin", request.pins, "This trial becomes the task's best, and stays so");
  command.add_flag_callback(
             "--unpin", [&request] { request.pins = 0; }, "Lets the timings decide again")
      ->excludes(pin);
  CLI::Option* leave_out = command.add_flag_callback(
      "--leave-out", [&request] { request.leaves_out = true; }, "Tuning passes the task over");
  command
      .add_flag_callback(
          "--take-in", [&request] { request.leaves_out = false; }, "Tuning takes it in again")
      ->excludes(leave_out);
  add_positive(command, "--rounds", request.rounds, "Tunes the task alone, for so many rounds")
      ->excludes(pin);
}

void add_diff_flags(CLI::App& command, Options& o) {
  command.add_option("sessions", o.folders, "The folders of the sessions A and B")->expected(2)->required();
}

void add_profile_flags(CLI::App& command, Options& o) {
  command.add_option("session", o.session, "The session's folder")->required();
  command.add_option("--task", o.task, "Only this task");
  add_positive(command, "--trial", o.trial, "This trial, and not each task's best");
  command.add_flag("--stored", o.is_stored, "Prints the session's last profiles, and runs nothing");
  for (const Setting& setting : all_settings()) {
    if (setting.flag == "worker" || setting.flag == "launch-timeout") add_setting(command, setting, o.tune);
  }
}

void add_model_flags(CLI::App& command, Options& o) {
  add_workload_flags(command, o);
  command
      .add_option_function<std::vector<std::string>>(
          "--session",
          [&o](const std::vector<std::string>& folders) {
            o.session = folders.front();
            o.other_sessions.assign(folders.begin() + 1, folders.end());
          },
          "Takes the best schedules from this session; may be repeated")
      ->type_name("TEXT")
      ->allow_extra_args(false);
  command.add_flag("--strict", o.strict, "Fails if any kernel is not tuned");
  add_list(command, "--input", o.inputs, "[NAME=]FILE", "A .npy or .pb tensor");
}

void add_compare_flags(CLI::App& command, Options& o) {
  add_model_flags(command, o);
  command.add_option("--python", o.python, "The Python that has ONNX Runtime")
      ->type_name("PROGRAM")
      ->capture_default_str();
  add_positive(command, "--turns", o.turns, "How often the two sides alternate")->capture_default_str();
  command.add_flag("--layers", o.layers, "Also prints each layer's time in both");
}

void add_run_flags(CLI::App& command, Options& o) {
  add_model_flags(command, o);
  command.add_option("--output", o.output, "The folder for output_0.npy and so on");
  add_positive(command, "--repeat", o.runs, "Timed runs; about a second's worth by default");
  command.add_flag("--profile", o.profile, "Also times each task inside the model");
}

void add_hand_over_flags(CLI::App& command, Options& o) {
  add_model_flags(command, o);
  command.add_option("--keep", o.output, "Gets a copy of a model that must be compiled for each size");
  command.add_flag("--kept", o.is_kept, "The workload is such a copy");
  add_list(command, "--without", o.target.withheld, "EXTENSION", "The caller may not use this");
}

void add_export_flags(CLI::App& command, Options& o) {
  command.add_option("folder", o.session, "The session's folder")->required();
  limit_to(command.add_option("--format", o.format, "What to write")->capture_default_str(),
           {"jsonl", "csv", "t4", "html", "library"});
  command.add_option("--output", o.output, "The file or folder to write")->required();
  command.add_option("--task", o.task, "csv, t4 and html: only this task");
  command.add_option("--name", o.name, "library: names its files and functions")->capture_default_str();
  command.add_option("--workload", o.workload, "library: this model instead of the session's own");
  add_list(command, "--session", o.other_sessions, "TEXT", "library: also takes schedules from this session");
  add_list(command, "--dim", o.dimensions, "NAME=N|A..B", "library: binds a symbolic dimension");
  add_precision_flag(command, o, "library: what products may round their operands to");
  add_list(command, "--input", o.inputs, "NAME=FILE",
           "library: replaces a constant, such as an operator's w");
  command.add_flag("--strict", o.strict, "library: fails if any kernel is not tuned");
}

void add_collect_flags(CLI::App& command, Options& o) {
  command.add_option("--output", o.output, "The folder for the sessions; an unfinished one resumes")
      ->required();
  add_target_flags(command, o.target);
  add_positive(command, "--tasks", o.collection.tasks, "How many to generate")->capture_default_str();
  add_positive(command, "--trials", o.collection.trials, "For each task")->capture_default_str();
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

}  // namespace

Actions declare_commands(CLI::App& app, Options& options) {
  Actions actions;
  CLI::App* parent = &app;
  const auto command = [&](const char* name, const char* summary, int (*action)(const Options&),
                           void (*add_flags)(CLI::App&, Options&)) {
    CLI::App* added = parent->add_subcommand(name, summary);
    added->add_flag("--json", options.json, "Prints one JSON object");
    if (add_flags != nullptr) add_flags(*added, options);
    actions[added] = action;
    return added;
  };
  command("devices", "Lists the devices that Runnel can tune for", devices_command, nullptr);
  command("tasks", "Lists a workload's distinct kernels", tasks_command, add_workload_flags);
  command("tune", "Tunes a workload", tune_command, add_tune_flags);
  command("show", "Shows a session's results", show_command, add_show_flags);
  command("try", "Times your own schedules of a task", try_command, add_try_flags);
  command("steer", "Pins a task's schedule, leaves the task out, or tunes it alone", steer_command,
          add_steer_flags);
  command("diff", "Compares two sessions layer by layer", diff_command, add_diff_flags);
  command("profile", "Measures where a session's kernels spend their time", profile_command,
          add_profile_flags);
  command("run", "Runs and times a workload", run_command, add_run_flags);
  command("compare", "Races a workload against ONNX Runtime", compare_command, add_compare_flags);
  command("export", "Exports a session's trials, a report, or its model as a library", export_command,
          add_export_flags);
  command("hand-over", "Compiles a model for Python", hand_over_command, add_hand_over_flags)->group("");
  parent = app.add_subcommand("model", "Trains a cost model for a device")->require_subcommand(1);
  command("collect", "Times schedules of generated tasks", collect_command, add_collect_flags);
  command("train", "Trains a model on the timings of sessions", train_command, add_train_flags);
  command("score", "Measures how well a model ranks those timings", score_command, add_score_flags);
  return actions;
}

}  // namespace runnel::cli
