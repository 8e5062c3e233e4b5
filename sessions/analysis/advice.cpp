#include "sessions/analysis/advice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <ranges>

#include "sessions/analysis/time_split.h"
#include "sessions/analysis/wording.h"

namespace runnel {
namespace {

constexpr size_t kKnobsForEachCause = 3;
constexpr double kMinFindingShare = 0.04;
constexpr double kMinRemedyGain = 0.02;
constexpr double kMinRelief = 0.005;
constexpr double kAtLimit = 0.9;
/// More tuning is not worth the wait after so many rounds without a gain, or for less than this share of the
/// whole workload.
constexpr size_t kMaxStaleRounds = 3;
constexpr double kMinWorkloadGain = 0.005;

struct Move {
  size_t part;
  size_t knob;
  KnobValues knobs;
  double gain = 0;
  double relief = 0;  ///< What it takes from its part, as a share of the prior's time.
};

/// The schedules that move one knob one way. The knobs around it either stay, or keep the size of their own
/// tiles, or give way to a limit.
std::set<KnobValues> moves_of(const Subject& subject, size_t knob, bool raises) {
  const std::vector<Knob>& knobs = subject.knobs();
  const KnobValues& start = subject.schedule.knobs;
  std::set<KnobValues> points;
  for (const int64_t choice : choices_for(knobs, knob, start, Snap::EvenSplits)) {
    if (raises ? choice <= start[knob] : choice >= start[knob]) continue;
    std::vector<double> wanted(start.begin(), start.end());
    wanted[knob] = static_cast<double>(choice);
    const KnobValues alone = round_knobs(knobs, wanted, Snap::EvenSplits);
    for (size_t k = 0; k < knobs.size(); ++k) {
      if (knobs[k].inner == knob) wanted[k] *= static_cast<double>(start[knob]) / wanted[knob];
    }
    points.insert(
        {alone, round_knobs(knobs, wanted, Snap::EvenSplits), subject.sketch_space().repair(alone)});
  }
  std::erase_if(points, [&](const KnobValues& point) {
    return (raises ? point[knob] <= start[knob] : point[knob] >= start[knob]) ||
           !subject.sketch_space().is_legal(point);
  });
  return points;
}

/// For each cause, the gradient names the knobs and their directions, and the cost model then says how far to
/// go. The best come first.
std::vector<Move> helpful_moves(const Subject& subject, const TimeSplit& split, const Evidence& evidence) {
  const Matrix gradients = split.gradients();
  std::map<std::pair<size_t, bool>, std::set<KnobValues>> lines;
  std::vector<Move> moves;
  for (size_t part = 0; part < gradients.rows(); ++part) {
    std::vector<size_t> order(gradients.columns());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](size_t k) { return !std::isnormal(gradients(part, k)); });
    std::ranges::stable_sort(order, std::greater{}, [&](size_t k) { return std::abs(gradients(part, k)); });
    size_t movable = 0;
    for (const size_t knob : order) {
      const std::pair line{knob, gradients(part, knob) < 0};
      if (!lines.contains(line)) lines[line] = moves_of(subject, knob, line.second);
      for (const KnobValues& point : lines[line]) moves.push_back({part, knob, point});
      if (!lines[line].empty() && ++movable == kKnobsForEachCause) break;
    }
  }
  std::vector<KnobValues> points{subject.schedule.knobs};
  for (const Move& move : moves) points.push_back(move.knobs);
  const Matrix cycles = split.cycles(points);
  const std::vector<double> costs =
      subject.sketch_space().predict(subject.model(), points, subject.space->sizes());
  const double total = std::accumulate(cycles.row(0).begin(), cycles.row(0).end(), 0.0);
  for (size_t m = 0; m < moves.size(); ++m) {
    Move& move = moves[m];
    move.gain = 1 - std::exp(costs[m + 1] - costs[0]);
    // Whichever cause has named it, a move belongs to the one that it shrinks most.
    for (size_t part = 0; part < cycles.columns(); ++part) {
      const double relief = (cycles(0, part) - cycles(m + 1, part)) / total;
      if (relief <= move.relief) continue;
      move.relief = relief;
      move.part = part;
    }
  }
  std::erase_if(moves, [&](const Move& move) {
    if (!(move.gain >= kMinRemedyGain) || !(move.relief >= kMinRelief)) return true;
    const NamedSchedule named{subject.sketch().name,
                              subject.space->named_knobs({subject.schedule.sketch, move.knobs})};
    return std::ranges::count(evidence.no_faster, named) > 0;
  });
  std::ranges::stable_sort(moves, std::greater{},
                           [](const Move& move) { return std::pair(move.gain, move.relief); });
  return moves;
}

Remedy remedy_for(const Subject& subject, const Move& move) {
  const Knob& knob = subject.knobs()[move.knob];
  const KnobValues& start = subject.schedule.knobs;
  std::vector<std::string> others;
  for (size_t k = 0; k < start.size(); ++k) {
    if (k != move.knob && move.knobs[k] != start[k])
      others.push_back(fmt::format("{} to {}", subject.knobs()[k].name, move.knobs[k]));
  }
  const double relief = std::min(move.relief, move.gain);
  const std::string step =
      fmt::format("{} {} ({}) from {} to {}{}.", move.knobs[move.knob] > start[move.knob] ? "Raise" : "Lower",
                  knob.name, knob.meaning, start[move.knob], move.knobs[move.knob],
                  others.empty() ? "" : fmt::format(", and set {} to fit", fmt::join(others, " and ")));
  const bool saves_elsewhere = std::round(100 * move.gain) > std::round(100 * relief);
  const std::string saving = fmt::format(
      " That is predicted to save {:.0f}% of the time{}.", 100 * relief,
      saves_elsewhere ? fmt::format(" here, and {:.0f}% with its other effects", 100 * move.gain) : "");
  return {knob.name,
          step + saving,
          {subject.sketch().name, subject.space->named_knobs({subject.schedule.sketch, move.knobs})},
          move.gain,
          relief,
          fmt::format("{} {} → {}", knob.name, start[move.knob], move.knobs[move.knob])};
}

/// Why more tuning of a task's best would be wasted, or else empty.
std::string reason_to_stop(const Advice& advice, const Evidence& evidence) {
  if (advice.is_at_limit) return "only less work would make it much faster";
  const double possible =
      evidence.task.count * (advice.timing.ms - advice.bound.ms) / evidence.total_ms.value_or(0);
  if (possible < kMinWorkloadGain && !advice.bound.is_corrected)
    return fmt::format("even at its limit, it would save only {:.1f}% of the whole workload", 100 * possible);
  const bool has_remedy = !advice.findings.empty() && advice.findings.front().remedy &&
                          advice.findings.front().remedy->gain > 2 * kMinRemedyGain;
  if (evidence.stale_rounds >= kMaxStaleRounds && !has_remedy)
    return fmt::format("the last {} rounds gained nothing", evidence.stale_rounds);
  return {};
}

void add_outlook(Advice& advice, const Evidence& evidence) {
  if (evidence.is_best) {
    const std::string reason = reason_to_stop(advice, evidence);
    advice.is_worth_tuning = reason.empty();
    advice.outlook = reason.empty() ? fmt::format("More tuning may pay; the task has had {} trial{}.",
                                                  evidence.trials, evidence.trials == 1 ? "" : "s")
                                    : "More tuning is not worth the wait: " + reason + ".";
  } else if (evidence.best) {
    advice.outlook = "The task's best: " + timing_text(*evidence.best) + ".";
    // An estimate is no rival for a measurement.
    if (advice.timing.is_predicted == evidence.best->is_predicted)
      advice.outlook += " This is " + contest_text(advice.timing, *evidence.best) + ".";
  }
}

std::string standing_text(const Advice& advice) {
  const Bound& bound = advice.bound;
  const std::string limit =
      bound.limit == "arithmetic" ? "the device's arithmetic" : "the bandwidth of " + bound.limit;
  const std::string time = advice.timing.is_predicted
                               ? "It is predicted to take " + time_text(advice.timing.ms)
                               : "It takes " + timing_text(advice.timing);
  const double share = bound.ms / advice.timing.ms;
  if (advice.timing.is_predicted && bound.is_corrected && share >= 1)
    return fmt::format("{}, which is less than {} allows, so that estimate is too low. ", time, limit);
  if (bound.is_corrected) {
    return fmt::format(
        "{}, which is {:.0f}% of the best speed that any kernel has had from {}. That beats the rate which "
        "the "
        "device was thought to have, so the true limit is not known. ",
        time, 100 * share, limit);
  }
  return fmt::format("{}, which is {:.0f}% of the speed that {} allows{}. ", time, 100 * share, limit,
                     advice.is_at_limit ? ", so it is at its limit" : "");
}

}  // namespace

Evidence evidence_for(const SessionState& state, size_t position) {
  constexpr size_t kRecentTrials = 2000;
  const Trial& trial = state.trials()[position];
  const size_t task = state.task_named(trial.task);
  const TaskProgress& progress = state.progress(task);
  Evidence evidence{state.tasks()[task],        state.known_limits(),
                    timing_of(state, position), best_timing(state, task),
                    position == progress.best,  progress.trials.size(),
                    progress.stale_rounds,      state.total_ms(&TaskProgress::best_ms)};
  evidence.trial = trial;
  const double own_ms = state.standing_ms(position).value_or(HUGE_VAL);
  for (const size_t other : progress.trials | std::views::reverse | std::views::take(kRecentTrials)) {
    const Trial& rival = state.trials()[other];
    if (rival.sketch != trial.sketch || state.is_only_disturbed(other)) continue;
    const bool is_faster = !evidence.is_best && state.standing_ms(other).value_or(HUGE_VAL) < own_ms;
    if (!is_faster) evidence.no_faster.push_back({rival.sketch, rival.knobs});
  }
  return evidence;
}

Advice advise(const Subject& subject, Evidence evidence) {
  if (evidence.trial && !subject.was_timed_in(*evidence.trial)) {
    evidence.timing.reset();
    evidence.is_best = false;
  }
  Advice advice{evidence.timing.value_or(Timing{.ms = subject.predicted_ms(), .is_predicted = true})};
  advice.bound =
      bound_at(work_in(evidence.task, subject.sketch()), advice.timing.ms, subject.target, evidence.limits);
  advice.launch = gpu_launch_of(subject);
  const TimeSplit split(subject);
  const Matrix cycles = split.cycles({subject.schedule.knobs});
  const double total = std::accumulate(cycles.row(0).begin(), cycles.row(0).end(), 0.0);
  for (size_t part = 0; part < split.names().size(); ++part) {
    // A part is a difference of two sums, so one that is absent may be left with their rounding.
    const double share = cycles(0, part) > 1e-9 * total ? cycles(0, part) / total : 0;
    advice.split.push_back(
        {split.names()[part], share, share > 0 ? split.explain(part) : "There is none of this."});
  }
  std::set<size_t> advised;
  for (const Move& move : helpful_moves(subject, split, evidence)) {
    Finding& finding = advice.split[move.part];
    if (!finding.remedy && advised.insert(move.knob).second) finding.remedy = remedy_for(subject, move);
  }
  std::ranges::stable_sort(advice.split, std::greater{}, &Finding::share);
  std::ranges::copy_if(advice.split, std::back_inserter(advice.findings), [](const Finding& finding) {
    return finding.remedy || finding.share >= kMinFindingShare;
  });
  std::ranges::stable_sort(advice.findings, std::greater{},
                           [](const Finding& finding) { return finding.remedy ? finding.remedy->gain : 0; });

  advice.is_at_limit = advice.bound.ms >= kAtLimit * advice.timing.ms && !advice.bound.is_corrected;
  add_outlook(advice, evidence);
  advice.verdict = standing_text(advice);
  if (advised.empty() && !advice.is_at_limit) advice.verdict += "No single knob promises a gain. ";
  advice.verdict += advice.outlook;
  return advice;
}

std::string advice_text(const Advice& advice) {
  std::string text = advice.verdict + "\n\n";
  for (size_t f = 0; f < advice.findings.size(); ++f) {
    const Finding& finding = advice.findings[f];
    text += fmt::format("{}. {}, an estimated {:.0f}% of the time. {}\n", f + 1, finding.cause,
                        100 * finding.share, finding.text);
    if (finding.remedy)
      text += fmt::format("   {}\n   {}\n", finding.remedy->text, schedule_text(finding.remedy->schedule));
  }
  if (advice.launch) text += "\n" + gpu_launch_text(*advice.launch);
  text += "\nAn estimate of where the time goes, in the prior's proportions:\n";
  for (const Finding& part : advice.split) {
    text += fmt::format("  {:<20} {:>4.0f}%  {}\n", part.cause, 100 * part.share,
                        part.share > 0 ? time_text(part.share * advice.timing.ms) : "-");
  }
  return text;
}

}  // namespace runnel
