#pragma once

#include <CLI/CLI.hpp>

#include "engine/support/process.h"
#include "sessions/training/collection.h"

/// The subcommands of `runnel`. Each returns the exit status or throws.
namespace runnel::cli {

constexpr int kExitFailure = 1;
constexpr int kExitBadInput = 2;
constexpr int kExitInterrupted = 130;

/// The flags of all commands; each command sets and reads its own.
struct Options {
  bool json = false;
  std::string workload;
  std::vector<std::string> dimensions;
  std::vector<std::string> typical;
  std::string precision;
  TargetRequest target;
  std::string session;
  std::vector<std::string> other_sessions;  ///< They serve the tasks that `session` has not tuned.
  TuneSettings tune;
  bool predict_only = false;
  bool marks_progress = false;

  std::string task;
  bool loops = false;
  bool passes = false;
  bool features = false;
  bool source = false;
  bool advice = false;
  bool history = false;
  int trial = 0;
  bool is_stored = false;

  std::string schedule;
  bool descends = false;
  std::vector<std::string> locked;
  std::string swept;
  ManualRequest steering;

  bool strict = false;
  bool profile = false;
  bool layers = false;
  bool is_kept = false;
  std::vector<std::string> inputs;
  int runs = 0;
  int turns = 5;
  std::string python = python_or();
  std::string output;
  std::string format = "jsonl";
  std::string name = "model";

  CollectionSettings collection;
  std::vector<std::string> folders;

  Workload chosen_workload() const {
    return {workload, parse_dimensions(dimensions),
            precision.empty() ? std::nullopt : std::optional(precision_named(precision)),
            parse_typical(typical)};
  }
};

int devices_command(const Options& options);
int tasks_command(const Options& options);
int tune_command(const Options& options);
int show_command(const Options& options);
int try_command(const Options& options);
int steer_command(const Options& options);
int diff_command(const Options& options);
int profile_command(const Options& options);
int run_command(const Options& options);
int compare_command(const Options& options);
int hand_over_command(const Options& options);
int export_command(const Options& options);
int collect_command(const Options& options);
int train_command(const Options& options);
int score_command(const Options& options);

// Both are made from the declared commands. The manual page is in roff.
std::string manual_page(const CLI::App& app);
std::string bash_completion(const CLI::App& app);

using Actions = std::map<const CLI::App*, int (*)(const Options&)>;
/// Adds the commands to `app`, with flags that write into `options`.
Actions declare_commands(CLI::App& app, Options& options);

}  // namespace runnel::cli
