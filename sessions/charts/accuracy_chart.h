#pragma once

#include "engine/graph/choice.h"
#include "sessions/charts/chart.h"

namespace runnel {

/// Speed against error along the descent, with an upright line at `tolerance`. The ids count its steps.
Chart accuracy_chart(const Choice& choice, double tolerance);

/// The colour of a task's `arithmetic_of`.
Tone tone_of_arithmetic(const std::string& arithmetic);

}  // namespace runnel
