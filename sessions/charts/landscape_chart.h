#pragma once

#include "sessions/analysis/formula_sheet.h"
#include "sessions/analysis/replay.h"
#include "sessions/charts/chart.h"

namespace runnel {

/// Which part of the search is drawn over a landscape.
struct LandscapeView {
  std::string sketch;
  std::vector<Knob> knobs;
  size_t across;
  size_t up;
  bool shows_droplet = false;
};

/// One moment in the replay of a seed.
struct ReplayFrame {
  std::vector<ReplayStep> steps{};      ///< So far.
  std::optional<ReplayStep> rounded{};  ///< The step whose rounding is on show.
  std::optional<size_t> trial{};        ///< At the very end: the position of the trial that came of it.
};

/// The ids are positions in the session's trials.
Chart landscape_chart(const Landscape& land, const SessionState& state, size_t task,
                      std::optional<size_t> selected, const LandscapeView& view, const ReplayFrame& frame);

/// A seed's predicted cost at each of its steps, of which `shown` have been played.
Chart replay_chart(const std::vector<ReplayStep>& steps, size_t shown);

}  // namespace runnel
