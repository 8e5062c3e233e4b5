#include <algorithm>
#include <list>

#include "engine/measure/builder.h"
#include "engine/search/space.h"
#include "sessions/log/log.h"
#include "sessions/log/resolution.h"
#include "sessions/training/collection.h"
#include "sessions/tuning/task_bench.h"

namespace runnel {
namespace {

constexpr TimingSettings kTiming{.budget_ms = 2, .fewest_samples = 2};

/// Those that came after the last trial.
size_t whole_passes(const SessionState& state) {
  const double last_trial_s = state.trials().empty() ? 0 : state.trials().back().elapsed_s;
  return static_cast<size_t>(std::ranges::count_if(
      state.progress(0).retimings, [&](const Retiming& pass) { return pass.elapsed_s >= last_trial_s; }));
}

class Retimer {
 public:
  Retimer(const std::filesystem::path& folder, const SessionHeader& header)
      : log_(folder, header), runner_task_(runner_task_for(header, task())) {
    const SearchSpace space(task().computation, header.target, task().cold_constants);
    std::vector<int> ids;
    std::vector<LoopNest> nests;
    for (const Trial& trial : log_.state().trials()) {
      const std::optional<Schedule> schedule = namesake_of(trial, space);
      if (!schedule || trial.result.status != TrialStatus::Ok) continue;
      ids.push_back(trial.id);
      nests.push_back(space.concrete_nest(*schedule));
    }
    std::vector<Build> builds = build_all(nests, header.target);
    for (size_t b = 0; b < builds.size(); ++b) {
      if (std::optional<KernelImage>& image = builds[b].image)
        kernels_.emplace_back(ids[b], std::move(*image));
    }
  }

  size_t passes() const { return whole_passes(log_.state()); }

  void run_pass(Runner& runner) {
    std::mt19937_64 random(passes());
    std::ranges::shuffle(kernels_, random);
    Retiming pass{task().name, log_.state().elapsed_s()};
    for (const auto& [trial, image] : kernels_) {
      if (const std::optional<double> latency =
              runner.measure(runner_task_, {&image}, kTiming).front().latency_ms()) {
        pass.latency_ms[trial] = *latency;
      }
    }
    log_.append(pass);
  }

 private:
  const Task& task() const { return log_.state().tasks().front(); }

  LogWriter log_;
  RunnerTask runner_task_;
  std::vector<std::pair<int, KernelImage>> kernels_;  ///< With their trials' ids.
};

}  // namespace

bool retime_sessions(std::span<const std::filesystem::path> folders, const Target& device, size_t passes,
                     Control& control) {
  std::list<Retimer> retimers;
  for (const std::filesystem::path& folder : folders) {
    if (control.stopped()) return false;
    const SessionState state = read_session(folder);
    if (whole_passes(state) < passes) retimers.emplace_back(folder, state.header());
  }
  Runner runner(device, [&control] { return control.stopped(); });
  try {
    for (size_t pass = 0; pass < passes; ++pass) {
      for (Retimer& retimer : retimers) {
        if (retimer.passes() == pass) retimer.run_pass(runner);
      }
    }
  } catch (const Interrupted&) {
    return false;
  }
  return true;
}

}  // namespace runnel
