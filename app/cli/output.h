#pragma once

#include <nlohmann/json.hpp>

#include "sessions/state.h"

namespace runnel::cli {

using Json = nlohmann::ordered_json;

void print_json(const Json& json);

/// Prints rows in aligned columns: the first to the left, the others to the right.
void print_table(const std::vector<std::vector<std::string>>& rows);

Json task_json(const Task& task);
/// The summary of a session that `tune` and `show` share, for the given tasks.
Json summary_json(const SessionState& state, const std::vector<size_t>& tasks);
void print_summary(const SessionState& state, const std::vector<size_t>& tasks);
std::vector<size_t> all_tasks(const SessionState& state);

}  // namespace runnel::cli
