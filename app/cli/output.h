#pragma once

#include <nlohmann/json.hpp>

#include "sessions/exports/apply.h"

namespace runnel::cli {

using Json = nlohmann::ordered_json;

/// Names the lines of the log that were skipped, on standard error.
void report_damage(const SessionState& state);
/// `read_session`, and then `report_damage`.
SessionState open_session(const std::string& folder);

void print_json(const Json& json);
// These two give null for nothing.
Json optional_json(const std::optional<double>& value);
Json interval_json(const std::optional<ConfidenceInterval>& interval);
/// Of a measured time.
Json timing_json(const Timing& timing);

/// Prints rows in aligned columns: the first to the left, the others to the right. A last one with the title
/// "label" is not padded.
void print_table(const std::vector<std::vector<std::string>>& rows);

Json task_json(const Task& task);
/// The summary of a session that `tune` and `show` share, for the given tasks.
Json summary_json(const SessionState& state, const std::vector<size_t>& tasks);
void print_summary(const SessionState& state, const std::vector<size_t>& tasks);
std::vector<size_t> all_tasks(const SessionState& state);

Json race_json(const PeerRace& race);

/// Says on standard error if the workload's precision or types gain nothing on the target.
void report_precision(const Workload& workload, const Target& target, const std::vector<Task>& tasks);

}  // namespace runnel::cli
