#pragma once

#include "app/cli/commands.h"

/// Each throws `InputError`, before any work is done, if its command's `--output` would destroy other data.
namespace runnel::cli {

void check_run_output(const Options& options);
void check_train_output(const Options& options);

}  // namespace runnel::cli
