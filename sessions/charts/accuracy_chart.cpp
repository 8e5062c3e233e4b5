#include "sessions/charts/accuracy_chart.h"

#include <algorithm>

namespace runnel {

Chart accuracy_chart(const Choice& choice, double tolerance) {
  if (choice.steps.empty()) return {.note = "No method is faster than the exact model."};
  // An error of 0 has no place on a logarithmic axis.
  constexpr double kLeastError = 1e-6;
  const double exact_ms = choice.ms_after(0);
  const auto point = [&](size_t steps, double error) {
    return ChartPoint(std::max(error, kLeastError), exact_ms / choice.ms_after(steps));
  };
  Series way{"expected", Series::Style::Steps, Tone::Blue}, stops{"", Series::Style::Specks, Tone::Blue};
  for (size_t steps = 1; steps <= choice.steps.size(); ++steps) {
    way.points.push_back(point(steps, choice.error_after(steps)));
    stops.add(way.points.back(), steps);
  }
  Series checked{"needed by the samples", Series::Style::Diamonds, Tone::Green};
  for (const Choice::Check& check : choice.checks) checked.add(point(check.steps, check.error), check.steps);
  Series kept{"in use, on held-out samples", Series::Style::Rings, Tone::Orange};
  if (choice.taken > 0) kept.add(point(choice.taken, choice.held_out_error()), choice.taken);

  Chart chart{.series = {way, stops, checked, kept}};
  chart.y = {choice.has_predicted_times ? "predicted speed-up" : "untuned speed-up",
             {1, chart.span(&ChartPoint::y, false).high}};
  chart.series.push_back(
      {"tolerance", Series::Style::Path, Tone::Ink, {{tolerance, 1}, {tolerance, chart.y.range.high}}});
  chart.x = {"RMS error over RMS", chart.span(&ChartPoint::x, true), ChartAxis::Scale::Decades};
  return chart;
}

Tone tone_of_arithmetic(const std::string& arithmetic) {
  static const std::map<std::string, Tone> tones{
      {"int16", Tone::Sky},   {"tf32", Tone::Sky},       {"bfloat16", Tone::Blue},  {"float16", Tone::Blue},
      {"int8", Tone::Orange}, {"weights8", Tone::Green}, {"weights4", Tone::Purple}};
  return tones.contains(arithmetic) ? tones.at(arithmetic) : Tone::Faint;
}

}  // namespace runnel
