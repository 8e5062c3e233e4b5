#pragma once

#include <functional>

#include "sessions/charts/chart.h"

/// What a user's gestures do to any chart.
namespace runnel {

/// Whether its axis of `x` or `y` could as well be logarithmic as even.
bool can_switch_scale(const Chart& chart, double ChartPoint::* side);
/// From the one to the other, with a range that holds the points.
void switch_scale(Chart& chart, double ChartPoint::* side);

/// Turns the dots whose ids fail the test into faint ones, below the others.
void dim_others(Chart& chart, const std::function<bool(size_t)>& is_wanted);
/// Draws a ring around the dot that has this id, if there is one.
void ring_dot(Chart& chart, std::optional<size_t> id);

/// What the axes, and any heat map, say at a place.
std::string readout_text(const Chart& chart, ChartPoint place);

}  // namespace runnel
