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
  double relief = 0;  ///< The cycles that it takes from its part.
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
  for (size_t m = 0; m < moves.size(); ++m) {
    moves[m].gain = 1 - std::exp(costs[m + 1] - costs[0]);
    moves[m].relief = cycles(0, moves[m].part) - cycles(m + 1, moves[m].part);
  }
  std::erase_if(moves, [&](const Move& move) {
    if (!(move.gain >= kMinRemedyGain) || !(move.relief > 0)) return true;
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
  return {knob.name,
          fmt::format("{} {} ({}) from {} to {}{}. That is predicted to save {:.0f}%.",
                      move.knobs[move.knob] > start[move.knob] ? "Raise" : "Lower", knob.name, knob.meaning,
                      start[move.knob], move.knobs[move.knob],
                      others.empty() ? "" : fmt::format(", and set {} to fit", fmt::join(others, " and ")),
                      100 * move.gain),
          {subject.sketch().name, subject.space->named_knobs({subject.schedule.sketch, move.knobs})},
          move.gain};
}

std::string outlook(Advice& advice, const Evidence& evidence) {
  if (!evidence.is_best) {
    if (!evidence.best_ms) return {};
    return fmt::format("The task's best schedule {} {} ms{}.",
                       evidence.is_predicted ? "is predicted at" : "takes", figure_text(evidence.best_ms),
                       evidence.trial_ms.value_or(HUGE_VAL) < *evidence.best_ms
                           ? ", and no race has shown a clear lead over that"
                           : "");
  }
  const double possible = evidence.task.count * std::max(advice.latency_ms - advice.bound.ms, 0.0) /
                          evidence.total_ms.value_or(0);
  const bool has_remedy = !advice.findings.empty() && advice.findings.front().remedy &&
                          advice.findings.front().remedy->gain > 2 * kMinRemedyGain;
  const std::string reason =
      advice.is_at_limit ? "only less work would make it much faster"
      : possible < kMinWorkloadGain
          ? fmt::format("even at its limit, it would save only {:.1f}% of the whole workload", 100 * possible)
      : evidence.stale_rounds >= kMaxStaleRounds && !has_remedy
          ? fmt::format("the last {} rounds gained nothing", evidence.stale_rounds)
          : "";
  advice.is_worth_tuning = reason.empty();
  return reason.empty() ? fmt::format("More tuning may pay; the task has had {} trial{}.", evidence.trials,
                                      evidence.trials == 1 ? "" : "s")
                        : "More tuning is not worth the wait: " + reason + ".";
}

}  // namespace

Evidence evidence_for(const SessionState& state, size_t position) {
  constexpr size_t kRecentTrials = 2000;
  const Trial& trial = state.trials()[position];
  const size_t task = state.task_named(trial.task);
  const TaskProgress& progress = state.progress(task);
  Evidence evidence{state.tasks()[task],
                    state.limits(),
                    state.standing_ms(position),
                    progress.best_ms,
                    position == progress.best,
                    state.header().predict_only,
                    progress.trials.size(),
                    progress.stale_rounds,
                    state.total_ms(&TaskProgress::best_ms)};
  evidence.trial = trial;
  for (const size_t other : progress.trials | std::views::reverse | std::views::take(kRecentTrials)) {
    const Trial& rival = state.trials()[other];
    const bool is_faster = !evidence.is_best &&
                           state.standing_ms(other).value_or(HUGE_VAL) < evidence.trial_ms.value_or(HUGE_VAL);
    if (rival.sketch == trial.sketch && !is_faster) evidence.no_faster.push_back({rival.sketch, rival.knobs});
  }
  return evidence;
}

Advice advise(const Subject& subject, Evidence evidence) {
  if (evidence.trial && !subject.was_timed_in(*evidence.trial)) evidence.trial_ms.reset();
  Advice advice{evidence.trial_ms.value_or(subject.predicted_ms()),
                bound_of(work_in(evidence.task, subject.sketch()), subject.target, evidence.limits)};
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
    if (!finding.remedy && finding.share >= kMinRemedyGain && advised.insert(move.knob).second)
      finding.remedy = remedy_for(subject, move);
  }
  std::ranges::stable_sort(advice.split, std::greater{}, &Finding::share);
  std::ranges::copy_if(advice.split, std::back_inserter(advice.findings), [](const Finding& finding) {
    return finding.remedy || finding.share >= kMinFindingShare;
  });
  std::ranges::stable_sort(advice.findings, std::greater{},
                           [](const Finding& finding) { return finding.remedy ? finding.remedy->gain : 0; });

  const double share = advice.bound.ms / advice.latency_ms;
  advice.is_at_limit = share >= kAtLimit;
  advice.verdict =
      fmt::format("{} {} ms, which is {:.0f}% of the speed that {} allows{}. ",
                  evidence.is_predicted || !evidence.trial_ms ? "It is predicted to take" : "It takes",
                  figure_text(advice.latency_ms), 100 * share,
                  advice.bound.limit == "arithmetic" ? "the device's arithmetic"
                                                     : "the bandwidth of " + advice.bound.limit,
                  advice.is_at_limit ? ", so it is at its limit" : "");
  if (advised.empty() && !advice.is_at_limit) advice.verdict += "No single knob promises a gain. ";
  advice.verdict += outlook(advice, evidence);
  return advice;
}

std::string advice_text(const Advice& advice) {
  std::string text = advice.verdict + "\n\n";
  for (size_t f = 0; f < advice.findings.size(); ++f) {
    const Finding& finding = advice.findings[f];
    text += fmt::format("{}. {}, {:.0f}% of the time. {}\n", f + 1, finding.cause, 100 * finding.share,
                        finding.text);
    if (finding.remedy)
      text += fmt::format("   {}\n   {}\n", finding.remedy->text, schedule_text(finding.remedy->schedule));
  }
  if (advice.launch) text += "\n" + gpu_launch_text(*advice.launch);
  text += "\nThe time, split in the prior's proportions:\n";
  for (const Finding& part : advice.split) {
    text += fmt::format("  {:<20} {:>4.0f}%  {} ms\n", part.cause, 100 * part.share,
                        figure_text(part.share * advice.latency_ms));
  }
  return text;
}

}  // namespace runnel
