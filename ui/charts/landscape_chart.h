#pragma once

#include "sessions/analysis/formula_sheet.h"
#include "sessions/log/state.h"
#include "ui/charts/chart.h"

namespace runnel::ui {

/// Which part of the search is drawn over a landscape.
struct LandscapeView {
  std::string sketch;
  std::vector<Knob> knobs;
  size_t across;
  size_t up;
  std::optional<size_t> round{};  ///< Otherwise all trials, and the latest descent.
  double replayed = 1;            ///< Of the round: the descent comes first, and then its trials.
};

/// The ids are positions in the session's trials.
Chart landscape_chart(const Landscape& land, const SessionState& state, size_t task,
                      std::optional<size_t> selected, const LandscapeView& view);

/// The task's rounds that tried the sketch.
std::vector<size_t> rounds_of(const SessionState& state, size_t task, const std::string& sketch);

/// Where a round's trials start and end among the task's.
std::pair<size_t, size_t> rows_of_round(const TaskProgress& progress, size_t round);

}  // namespace runnel::ui
