// The part of `TaskTuner` that samples a schedule for the user.

#include <fmt/format.h>

#include <ranges>

#include "sessions/log/resolution.h"
#include "sessions/tuning/kernel_profile.h"
#include "sessions/tuning/task_tuner.h"

namespace runnel {

void TaskTuner::profile(const Schedule& schedule) {
  const SessionState& state = context_.state();
  const auto last_timing = [&]() -> std::optional<int> {
    for (const size_t position : std::views::reverse(progress().trials)) {
      const Trial& trial = state.trials()[position];
      if (trial.result.latency_ms() && schedule_of(trial, space_) == schedule) return trial.id;
    }
    return {};
  };
  // A failure must not end the run, which may be a search.
  const auto give_up = [&](const std::string& reason) {
    context_.record(
        Notice{context_.elapsed_s(), fmt::format("{} was not profiled. {}", task().name, reason)});
  };
  if (const std::string reason = why_no_profile(state.header()); !reason.empty()) return give_up(reason);
  if (!last_timing()) measure_by_hand({schedule}, false);
  const std::optional<int> trial = last_timing();
  if (!trial) return give_up("Its trial failed.");

  const LoopNest nest = space_.concrete_nest(schedule);
  const Build built = build({nest}, false).front();
  if (!built.image) return give_up("It did not compile: " + built.error);
  try {
    SampledProfile sampled =
        profile_kernel(context_.runner(), bench_.typical_test(), nest, *built.image, state.header().target);
    sampled.task = task().name;
    sampled.trial = *trial;
    sampled.elapsed_s = context_.elapsed_s();
    context_.record(sampled);
  } catch (const ProfileFailure& failure) {
    give_up(std::string("Sampling failed: ") + failure.what());
  }
}

}  // namespace runnel
