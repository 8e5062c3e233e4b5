#pragma once

#include <nlohmann/json.hpp>

#include "engine/deploy/model_plan.h"
#include "engine/search/space.h"
#include "sessions/log/state.h"

/// What a run of a model, or its export as a library, takes from a session.
namespace runnel {

/// For each task, the session's best schedule for the same computation on the same device, or else the
/// default. Of several sessions, the first that improved on the default serves, and else the first that
/// measured the task. A schedule that has failed in one of them is not used unchecked; recheck.h says what
/// takes its place, and what is thrown if nothing can.
///
/// A winner of other rules is carried to today's, and checked. So are those of other kernels, if the tasks
/// come with their `workload`, and that is the session's.
std::vector<AppliedSchedule> apply_schedules(const std::vector<Task>& tasks, const Target& target,
                                             const SessionState* session,
                                             std::span<const SessionState> others = {},
                                             const Workload* workload = nullptr);

/// Throws `InputError` for one that has no timings of this device.
std::vector<SessionState> read_other_sessions(std::span<const std::string> folders, const Target& target);

/// A line for each task that takes the default for want of a measured schedule. With `strict`, any is an
/// `InputError`.
std::string untuned_text(const std::vector<Task>& tasks, const std::vector<AppliedSchedule>& schedules,
                         bool strict);

/// The flags of `export --format library`.
struct LibraryRequest {
  std::filesystem::path folder;
  std::string name = "model";
  bool strict = false;
  std::vector<std::string> constants{};  ///< NAME=FILE
  std::string workload{};
  std::vector<std::string> dimensions{};
  std::optional<Precision> precision{};
  std::vector<std::string> other_sessions{};
};
struct LibraryReport {
  nlohmann::ordered_json kernels;  ///< As from `schedules_json`.
  std::string untuned;
  std::string warning;  ///< If its weights are made up, or are not those that its tolerance was judged for.
};
LibraryReport export_session_library(const SessionState& session, const LibraryRequest& request);

}  // namespace runnel
