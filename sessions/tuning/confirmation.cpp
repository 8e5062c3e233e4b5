#include "sessions/tuning/confirmation.h"

#include <nlohmann/json.hpp>

#include "engine/support/json.h"
#include "engine/support/process.h"
#include "sessions/tuning/model_race.h"
#include "sessions/tuning/referee.h"
#include "sessions/tuning/tolerance.h"

namespace runnel {
namespace {

/// A race that would take more of a time budget is left out.
constexpr double kMaxConfirmingShare = 0.15;
/// Each line-up packs its own copy of the weights. Beyond this size, the runners-up stay out.
constexpr double kMaxBytesForRunnersUp = 128 << 20;
constexpr double kLoadedBytesPerSecond = 5e8;
constexpr double kBuildSeconds = 0.1;

double weight_bytes(const SessionState& state) {
  double bytes = 0;
  for (const Task& task : state.tasks()) bytes += static_cast<double>(task.count * task.constant_bytes());
  return bytes;
}

}  // namespace

double seconds_to_confirm(const TuningContext& context) {
  const SessionState& state = context.state();
  const SessionHeader& header = state.header();
  const TuneSettings& settings = context.settings();
  const std::optional<double> total_ms = state.total_ms(&TaskProgress::latest_ms);
  if (!settings.confirm || !settings.final_races || !settings.workers.empty() || header.predict_only ||
      state.current_tasks().size() < 2 || header.calls.empty() || !header.typical_sizes.empty() || !total_ms)
    return 0;
  const double seconds = 3 * weight_bytes(state) / kLoadedBytesPerSecond +
                         kBuildSeconds * static_cast<double>(state.current_tasks().size()) +
                         3 * seconds_of_turns(*total_ms);
  return seconds <= kMaxConfirmingShare * settings.seconds.value_or(INFINITY) ? seconds : 0;
}

Confirmation judge_line_ups(const std::vector<LineUp>& line_ups,
                            const std::function<std::vector<ModelTimes>(const std::vector<LineUp>&)>& time) {
  const LineUp& bests = line_ups[0];
  const LineUp& began = line_ups[1];
  std::vector<ModelTimes> times = time(line_ups);
  LineUp kept = bests;
  for (size_t task = 0; task < bests.size(); ++task) {
    size_t winner = 0;
    for (size_t other = 1; other < line_ups.size(); ++other) {
      const int trial = line_ups[other][task];
      if (trial != 0 && trial != kept[task] &&
          unseats(times[other].by_task[task], times[winner].by_task[task], true)) {
        winner = other;
        kept[task] = trial;
      }
    }
  }
  if (kept != bests) {
    times = time({bests, began, kept});
    // A kernel may have gained at the next one's cost.
    if (unseats(times[0].whole, times[2].whole, true)) kept = bests;
    if (kept != bests) times[0] = times[2];
  }
  if (unseats(times[1].whole, times[0].whole, true)) {
    kept = began;
    times[0] = times[1];
  }
  Confirmation result{.began_ms = median(times[1].whole),
                      .ended_ms = median(times[0].whole),
                      .began_interval_ms = median_interval(times[1].whole),
                      .ended_interval_ms = median_interval(times[0].whole),
                      .timeline = times[0].timeline};
  for (size_t task = 0; task < bests.size(); ++task) {
    if (kept[task] != bests[task] && kept[task] != 0) result.changes.push_back(kept[task]);
  }
  return result;
}

void confirm_on_whole_model(TuningContext& context, const LineUp& began,
                            const std::vector<std::optional<int>>& runners_up) {
  constexpr double kTimeoutS = 600;
  const SessionState& state = context.state();
  LineUp bests, seconds, starts;
  for (size_t task = 0; task < began.size(); ++task) {
    const Trial* best = state.best_trial(task);
    bests.push_back(best != nullptr ? best->id : 0);
    seconds.push_back(state.tasks()[task].is_superseded() ? bests.back()
                                                          : runners_up[task].value_or(bests.back()));
    // A task began without a schedule only if its default failed, and that must not run.
    starts.push_back(began[task] != 0 ? began[task] : bests.back());
  }
  if (bests == starts) return;
  std::vector<LineUp> line_ups{bests, starts};
  if (seconds != bests && weight_bytes(state) <= kMaxBytesForRunnersUp) line_ups.push_back(seconds);

  ChildProcess confirmer({beside_executable("runnel-confirmer")});
  const std::optional<NoReply> silence = confirmer.channel().ask(
      {dump_json({{"line_ups", line_ups}}), context.folder()}, kTimeoutS, [&] { return context.stopped(); },
      [&](const Frame& reply) {
        Confirmation result = std::get<Confirmation>(parse_record(reply.payload).value());
        result.elapsed_s = context.elapsed_s();
        context.record(result);
      });
  if (!silence || context.stopped()) return;
  context.record(Notice{context.elapsed_s(),
                        "The schedules are not confirmed on the whole model, since the race " +
                            confirmer.end_and_explain(1, silence->is_late ? "hung" : silence->fault)});
}

void serve_confirmation(const Channel& channel) {
  const std::optional<Frame> request = channel.receive();
  if (!request) return;
  const nlohmann::json asked = parse_json(request->header, 3);
  if (asked.contains("tolerance")) {
    channel.send(answer_tolerance(asked, request->payload));
    return;
  }
  ModelRace race(read_session(request->payload));
  const Confirmation result = judge_line_ups(
      asked.at("line_ups"), [&](const std::vector<LineUp>& line_ups) { return race.time(line_ups); });
  channel.send({"{}", to_line(result)});
}

}  // namespace runnel
