#include "sessions/training/collection.h"

#include <fmt/format.h>

#include "sessions/tuning/transfer.h"

namespace runnel {
namespace fs = std::filesystem;
namespace {

constexpr size_t kRetimedTogether = 10;

std::set<fs::path> sessions_in(const fs::path& folder) {
  if (is_session(folder)) return {folder};
  std::set<fs::path> sessions;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (is_session(entry.path())) sessions.insert(entry.path());
  }
  if (sessions.empty()) throw InputError(fmt::format("'{}' is no session, and holds none", folder.string()));
  return sessions;
}

/// False if it was stopped.
bool try_schedules(const fs::path& folder, size_t number, const Target& target,
                   const CollectionSettings& settings, Control& control) {
  const Task task = generate_task(number, settings.seed, target);
  const Workload workload{fmt::format("generated task {} of seed {}", number, settings.seed)};
  Session session(folder, {workload, target, {task}});
  for (const auto& [search, kind, goal] : {std::tuple{"random", "analytic", settings.trials / 2},
                                           std::tuple{"gradient", "neural", settings.trials}}) {
    const int missing = goal - static_cast<int>(session.state().trials().size());
    if (missing < 1) continue;
    const TuneSettings run{.trials = missing,
                           .seed = settings.seed,
                           .search = search,
                           .cost_model = kind,
                           .refine = false,
                           .final_races = false};
    if (session.tune(run, control) == Ending::Stopped) return false;
  }
  return true;
}

}  // namespace

Ending collect_timings(const fs::path& folder, const Target& target, const CollectionSettings& settings,
                       Control& control, const std::function<void(const SessionState&)>& on_task) {
  if (target.gpu.preset) {
    throw InputError(target.description() + " is no device, so nothing can be timed on it");
  }
  for (size_t number = 0; number < settings.tasks;) {
    std::vector<fs::path> sessions;
    for (; number < settings.tasks && sessions.size() < kRetimedTogether; ++number) {
      sessions.push_back(folder / fmt::format("task_{:04}", number));
      if (!try_schedules(sessions.back(), number, target, settings, control)) return Ending::Stopped;
    }
    if (!retime_sessions(sessions, target, settings.passes, control)) return Ending::Stopped;
    for (const fs::path& session : sessions) on_task(read_session(session));
  }
  return Ending::BudgetSpent;
}

std::vector<TaskTimings> read_timings(const std::vector<std::string>& folders) {
  std::vector<TaskTimings> tasks;
  std::set<DeviceKind> kinds;
  for (const std::string& folder : folders) {
    for (const fs::path& path : sessions_in(folder)) {
      const SessionState state = read_session(path);
      kinds.insert(state.header().target.kind);
      if (kinds.size() > 1)
        throw InputError(
            fmt::format("'{}' is for another target than the sessions before it", path.string()));
      for (size_t task = 0; task < state.tasks().size(); ++task) {
        TaskTimings timings = timings_of(state, task, SIZE_MAX);
        if (timings.latency_ms.size() > 1) tasks.push_back(std::move(timings));
      }
    }
  }
  if (tasks.empty()) throw InputError("the sessions hold no task with two measured trials");
  return tasks;
}

}  // namespace runnel
