#pragma once

#include "app/cli/output.h"

/// A timeline, as `compare` and `show` give it.
namespace runnel::cli {

/// The fields `layers`, `left_over` and `timeline`. It has none for an empty timeline.
Json layers_json(const std::vector<Task>& tasks, const Timeline& timeline);
/// A row for each task, with the slowest first.
void print_layers(const std::vector<Task>& tasks, const Timeline& timeline);

}  // namespace runnel::cli
