#include "sessions/charts/parallel_chart.h"

#include <algorithm>

#include "sessions/charts/ticks.h"

namespace runnel {
namespace {

/// More lines would only hide each other, and take long to draw.
constexpr size_t kMostLines = 300;
constexpr size_t kFastestLines = 100;
constexpr size_t kMostFaintLines = 150;

/// A time and a position in the session's trials.
using TimedTrial = std::pair<double, size_t>;

std::vector<TimedTrial> evenly_chosen(std::span<const TimedTrial> trials, size_t most) {
  std::vector<TimedTrial> chosen;
  const size_t count = std::min(trials.size(), most);
  chosen.reserve(count);
  for (size_t at = 0; at < count; ++at) chosen.push_back(trials[at * trials.size() / count]);
  return chosen;
}

/// The slowest first, so that the fast lines lie on top.
std::vector<TimedTrial> chosen_for_lines(std::vector<TimedTrial> trials) {
  const size_t fastest = std::min(trials.size(), kFastestLines);
  const auto rest = trials.begin() + static_cast<ptrdiff_t>(fastest);
  std::ranges::partial_sort(trials, rest);
  std::vector<TimedTrial> chosen = evenly_chosen(std::span(trials).subspan(fastest), kMostLines - fastest);
  chosen.insert(chosen.end(), trials.begin(), rest);
  std::ranges::sort(chosen, std::greater{});
  return chosen;
}

void add_trial_line(Series& series, const SessionState& state, const std::vector<TrialAxis>& axes,
                    size_t position) {
  for (size_t at = 0; at < axes.size(); ++at)
    series.add({static_cast<double>(at), axes[at].height_of(axes[at].value_of(state, position))}, position);
}

void add_axis_labels(Series& labels, const TrialAxis& axis, double x) {
  constexpr int kMostSteps = 5;
  constexpr double kLeastGap = 0.08;
  const double gap_height = axis.kind == TrialAxis::Kind::Time ? 1 : 0;
  const auto add = [&](double height, const std::string& text) {
    labels.points.emplace_back(x, height);
    labels.texts.push_back(text);
  };
  for (const Tick& tick : ticks_of(axis.scale, kMostSteps)) {
    const double height = axis.height_of(tick.value);
    const bool is_fraction = axis.kind == TrialAxis::Kind::Knob && tick.value != std::round(tick.value);
    if (!is_fraction && (!axis.has_gaps || std::abs(height - gap_height) > kLeastGap)) add(height, tick.text);
  }
  if (axis.has_gaps) add(gap_height, axis.kind == TrialAxis::Kind::Time ? "failed" : "none");
}

void add_parallel_axes(Chart& chart, const std::vector<TrialAxis>& axes, const Brush& brush) {
  constexpr double kBrushReach = 0.06;
  Series poles{{}, Series::Style::Path, Tone::Ink};
  Series labels{{}, Series::Style::Labels, Tone::Ink};
  for (const TrialAxis& axis : axes) {
    const auto x = static_cast<double>(chart.x.names.size());
    chart.x.names.push_back(axis.scale.label);
    poles.points.insert(poles.points.end(), {ChartPoint(x, 0), ChartPoint(x, 1)});
    poles.end_path();
    add_axis_labels(labels, axis, axis.kind == TrialAxis::Kind::Sketch ? chart.x.range.low : x);
    const std::optional<Interval> heights = brush.heights_on(axis);
    if (!heights) continue;
    const double left = x - kBrushReach, right = x + kBrushReach;
    const double low = heights->low - 0.01, high = heights->high + 0.01;
    chart.series.push_back({{}, Series::Style::Steps, Tone::Sky, {{left, low}, {left, high}, {right, low}}});
    chart.series.push_back({{}, Series::Style::Line, Tone::Sky, {{left, low}, {right, low}}});
  }
  chart.series.push_back(std::move(poles));
  chart.series.push_back(std::move(labels));
}

}  // namespace

void TrialSpread::Seen::add(double value) {
  range = {std::min(range.low, value), std::max(range.high, value)};
  ++trials;
}

void TrialSpread::catch_up(const SessionState& state, size_t task) {
  const TaskProgress& progress = state.progress(task);
  for (; trials_ < progress.trials.size(); ++trials_) {
    const Trial& trial = state.trials()[progress.trials[trials_]];
    if (std::ranges::find(sketches_, trial.sketch) == sketches_.end()) sketches_.push_back(trial.sketch);
    for (const auto& [name, value] : trial.knobs) knobs_[name].add(std::max(static_cast<double>(value), 1.0));
    if (const std::optional<double> ms = state.standing_ms(progress.trials[trials_])) times_.add(*ms);
  }
  times_.range.low = std::min(times_.range.low, progress.best_ms.value_or(HUGE_VAL));
}

std::vector<TrialAxis> TrialSpread::axes() const {
  using enum ChartAxis::Scale;
  std::vector<TrialAxis> axes;
  if (sketches_.size() > 1) {
    const Interval all{0, static_cast<double>(sketches_.size() - 1)};
    axes.push_back({TrialAxis::Kind::Sketch, {"sketch", all, Whole, ChartAxis::Unit::None, sketches_}});
  }
  for (const auto& [name, seen] : knobs_) {
    if (seen.range.low == seen.range.high) continue;
    const bool has_gaps = seen.trials < trials_;
    const Interval range{has_gaps ? seen.range.low / 2 : seen.range.low, seen.range.high};
    axes.push_back({TrialAxis::Kind::Knob, {name, range, Doublings}, has_gaps});
  }
  const bool has_failures = times_.trials < trials_;
  Interval range = times_.trials > 0 ? times_.range : Interval{1, 1};
  range.high = std::max(range.high, 1.05 * range.low);
  if (has_failures) range.high *= std::pow(range.high / range.low, 0.12);
  axes.push_back(
      {TrialAxis::Kind::Time, {"time", range, Decades, ChartAxis::Unit::Milliseconds}, has_failures});
  return axes;
}

ChartAxis time_colours(const SessionState& state, size_t task) {
  constexpr double kLeastReach = 1.2, kMostReach = 4;
  const double best_ms = state.progress(task).best_ms.value_or(1);
  double slowest_ms = kLeastReach * best_ms;
  constexpr size_t kMostLooks = 1000;
  const std::vector<size_t>& positions = state.progress(task).trials;
  for (size_t row = 0; row < positions.size(); row += positions.size() / kMostLooks + 1)
    slowest_ms = std::max(slowest_ms, state.standing_ms(positions[row]).value_or(0));
  return {state.header().predict_only ? "predicted" : "measured",
          {best_ms, std::min(slowest_ms, kMostReach * best_ms)},
          ChartAxis::Scale::Decades,
          ChartAxis::Unit::Milliseconds};
}

ParallelChart parallel_chart(const SessionState& state, size_t task, const std::vector<TrialAxis>& axes,
                             const Brush& brush) {
  std::vector<TimedTrial> kept, others;
  for (const size_t position : state.progress(task).trials)
    (brush.keeps(state, position) ? kept : others)
        .emplace_back(axes.back().value_of(state, position), position);
  if (axes.size() < 2) return {{.note = "This shows once two trials differ."}, kept.size(), 0};

  Series faint{{}, Series::Style::Path, Tone::Faint};
  for (const auto& [ms, position] : evenly_chosen(others, kMostFaintLines)) {
    add_trial_line(faint, state, axes, position);
    faint.end_path();
  }
  Series lines{{}, Series::Style::Path, Tone::Blue};
  const std::vector<TimedTrial> chosen = chosen_for_lines(kept);
  for (const auto& [ms, position] : chosen) {
    add_trial_line(lines, state, axes, position);
    lines.values.resize(lines.points.size(), ms);
    lines.end_path();
  }
  // The names of the sketches need room on the left, and the times on the right.
  const double left_share = axes.front().kind == TrialAxis::Kind::Sketch ? 0.22 : 0.05;
  const auto last = static_cast<double>(axes.size() - 1);
  Chart chart{.x = {.label = {}, .range = {-left_share * last, 1.15 * last}},
              .y = {.label = {}, .range = {-0.07, 1.07}, .names = {"", ""}},
              .series = {std::move(faint), std::move(lines)},
              .colours = time_colours(state, task)};
  add_parallel_axes(chart, axes, brush);
  return {std::move(chart), kept.size(), chosen.size()};
}

void trace_trial(Chart& chart, const SessionState& state, const std::vector<TrialAxis>& axes,
                 size_t position) {
  if (!chart.note.empty()) return;
  Series line{{}, Series::Style::Line, Tone::Red};
  add_trial_line(line, state, axes, position);
  // The labels stay on top.
  chart.series.insert(chart.series.end() - 1, std::move(line));
}

}  // namespace runnel
