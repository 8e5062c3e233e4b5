#pragma once

#include "sessions/analysis/inspection.h"
#include "sessions/analysis/subject.h"

namespace runnel {

/// Every formula of a schedule. Smoothed ones are as a descent sees them at its last step.
struct FormulaSheet {
  std::vector<Quantity> quantities;
  std::vector<double> smoothed{};
  /// The derivative of the predicted ln(latency) by the logarithm of each, through the prior and through the
  /// networks. A limit has none.
  std::vector<std::optional<double>> sensitivities{};
  std::vector<std::set<std::string>> knobs{};  ///< Those that each depends on.
  FormulaNames part_names{};
  /// The few features that depend on a knob and have the largest sensitivities, in that order.
  std::vector<size_t> strongest{};
};

FormulaSheet formula_sheet(const Subject& subject);

/// How one formula answers to the knobs.
struct Response {
  using Curve = std::vector<std::pair<double, double>>;

  std::vector<double> derivatives;  ///< Of the smoothed formula, by each knob.
  // Along one knob, with the others held. The exact one is taken at whole numbers.
  Curve exact{};
  Curve smoothed{};
};

Response response_of(const Formula& formula, const Subject& subject, std::optional<size_t> knob);

/// The model's predictions over two knobs, from the smoothed features. The other knobs keep the
/// subject's values, but shrink where their axes would leave them no room.
struct Landscape {
  /// The ends of each side. The cells are spaced evenly by ratio.
  Interval across;
  Interval up;
  Matrix cost_ms;             ///< A row for each step up.
  std::vector<bool> illegal;  ///< For each cell, row by row: whether the nearest whole numbers break a limit.
};

Landscape landscape_of(const Subject& subject, size_t across, size_t up);

}  // namespace runnel
