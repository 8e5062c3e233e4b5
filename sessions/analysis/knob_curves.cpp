#include "sessions/analysis/knob_curves.h"

#include <algorithm>
#include <cmath>

namespace runnel {
namespace {

/// A search takes a few long strides from many seeds. One seed that someone watches takes many short ones.
DescentSettings watched_descent() { return {.steps = 48, .early_rate = 0.14, .late_rate = 0.06}; }

std::vector<double> slopes_at(const Subject& subject) {
  constexpr double kNudge = 0.02;
  const size_t count = subject.knobs().size();
  Matrix points = as_matrix(std::vector(2 * count, subject.schedule.knobs), count);
  for (size_t k = 0; k < count; ++k) {
    points(2 * k, k) *= std::exp(-kNudge);
    points(2 * k + 1, k) *= std::exp(kNudge);
  }
  const std::vector<double> costs = subject.smoothed_costs(points, watched_descent().first_sharpness);
  std::vector<double> slopes(count);
  for (size_t k = 0; k < count; ++k) slopes[k] = (costs[2 * k + 1] - costs[2 * k]) / (2 * kNudge);
  return slopes;
}

std::vector<KnobCurve::Stop> stops_along(const Subject& subject, size_t knob,
                                         const std::set<std::string>& locked) {
  const KnobValues& own = subject.schedule.knobs;
  std::set<int64_t> values{own[knob]};
  for (const int64_t choice : choices_for(subject.knobs(), knob, own, Snap::EvenSplits))
    values.insert(choice);
  std::vector<KnobValues> points;
  for (const int64_t value : values) {
    if (std::optional<KnobValues> point = with_knob(subject, knob, value, locked))
      points.push_back(std::move(*point));
  }
  const std::vector<double> costs =
      subject.sketch_space().predict(subject.model(), points, subject.space->sizes());
  const std::vector<double> excesses = subject.sketch_space().excess(points);
  std::vector<KnobCurve::Stop> stops;
  stops.reserve(points.size());
  for (size_t p = 0; p < points.size(); ++p)
    stops.push_back({points[p][knob], points[p], std::exp(costs[p]), excesses[p] == 0});
  return stops;
}

/// The first of the legal ones with the lowest prediction, or else the first of all.
KnobValues cheapest_legal(const Subject& subject, std::vector<KnobValues> points) {
  std::erase_if(points, [&](const KnobValues& point) { return !knobs_in_range(subject.knobs(), point); });
  std::vector<double> costs = subject.sketch_space().predict(subject.model(), points, subject.space->sizes());
  const std::vector<double> excesses = subject.sketch_space().excess(points);
  for (size_t p = 0; p < points.size(); ++p) {
    if (excesses[p] > 0) costs[p] = HUGE_VAL;
  }
  return points[static_cast<size_t>(std::ranges::min_element(costs) - costs.begin())];
}

}  // namespace

std::optional<KnobValues> with_knob(const Subject& subject, size_t knob, int64_t value,
                                    const std::set<std::string>& locked) {
  KnobValues point = subject.schedule.knobs;
  point[knob] = value;
  if (knobs_in_range(subject.knobs(), point)) return point;
  std::set<std::string> held = locked;
  held.insert(subject.knobs()[knob].name);
  const std::vector<double> wanted(point.begin(), point.end());
  point = round_knobs(with_locks(subject.knobs(), point, held), wanted, Snap::EvenSplits);
  return knobs_in_range(subject.knobs(), point) ? std::optional(point) : std::nullopt;
}

std::vector<KnobCurve> knob_curves(const Subject& subject, const std::set<std::string>& locked) {
  std::vector<KnobCurve> curves;
  for (const double slope : slopes_at(subject))
    curves.push_back({stops_along(subject, curves.size(), locked), slope});
  return curves;
}

std::vector<NamedSchedule> sweep_of(const Subject& subject, const KnobCurve& curve) {
  std::vector<NamedSchedule> schedules;
  for (const KnobCurve::Stop& stop : curve.stops) {
    if (stop.is_legal)
      schedules.push_back(
          {subject.sketch().name, subject.space->named_knobs({subject.schedule.sketch, stop.knobs})});
  }
  return schedules;
}

std::vector<std::vector<KnobMark>> knob_marks(const SessionState& state, size_t task, const Subject& subject,
                                              std::span<const KnobCurve> curves) {
  constexpr size_t kMaxTrials = 2000;
  const std::vector<size_t>& trials = state.progress(task).trials;
  std::map<KnobValues, double> measured;
  for (const size_t position : std::span(trials).last(std::min(trials.size(), kMaxTrials))) {
    const Trial& trial = state.trials()[position];
    if (trial.sketch_key != subject.sketch_space().key() || trial.result.status != TrialStatus::Ok) continue;
    if (const std::optional<Schedule> schedule = subject.space->find(subject.schedule.sketch, trial.knobs))
      measured[schedule->knobs] = state.standing_ms(position).value();
  }
  std::vector<std::vector<KnobMark>> marks(curves.size());
  for (size_t k = 0; k < curves.size(); ++k) {
    std::map<int64_t, double> fastest;
    for (const auto& [knobs, ms] : measured) {
      double& lowest = fastest.emplace(knobs[k], ms).first->second;
      lowest = std::min(lowest, ms);
    }
    for (const auto& [value, ms] : fastest) marks[k].push_back({value, ms, false});
    for (const KnobCurve::Stop& stop : curves[k].stops) {
      if (measured.contains(stop.knobs)) marks[k].push_back({stop.value, measured.at(stop.knobs), true});
    }
  }
  return marks;
}

KnobDescent descend_from(const Subject& subject, const std::set<std::string>& locked) {
  DescentSettings settings = watched_descent();
  settings.locked = locked;
  settings.sizes = subject.space->sizes();
  const std::vector<Knob> knobs = with_locks(subject.knobs(), subject.schedule.knobs, locked);
  KnobDescent walk;
  std::vector<KnobValues> visited{subject.schedule.knobs};
  for (const DescentStep& step :
       descend(subject.sketch_space(), subject.model(), subject.point(), settings)) {
    const std::span<const double> point = step.knobs.row(0);
    // The knobs inside a locked one may have grown, and left it no room.
    if (KnobValues rounded = round_knobs(knobs, point, Snap::EvenSplits);
        knobs_in_range(subject.knobs(), rounded))
      visited.push_back(std::move(rounded));
    walk.steps.push_back({{point.begin(), point.end()}, visited.back()});
  }
  // Rounding hides gains of a single choice, such as a tile that divides its axis.
  for (KnobValues next = cheapest_legal(subject, visited); next != walk.end;) {
    walk.end = next;
    std::vector<KnobValues> around = neighbours_of(knobs, walk.end);
    around.insert(around.begin(), walk.end);
    next = cheapest_legal(subject, std::move(around));
  }
  return walk;
}

}  // namespace runnel
