#pragma once

#include <CLI/CLI.hpp>

#include "app/cli/commands.h"

/// Each declares one command's flags, which then write into `o`.
namespace runnel::cli {

void add_workload_flags(CLI::App& command, Options& o);
void add_tune_flags(CLI::App& command, Options& o);
void add_show_flags(CLI::App& command, Options& o);
void add_run_flags(CLI::App& command, Options& o);
void add_export_flags(CLI::App& command, Options& o);
void add_collect_flags(CLI::App& command, Options& o);
void add_train_flags(CLI::App& command, Options& o);
void add_score_flags(CLI::App& command, Options& o);

}  // namespace runnel::cli
