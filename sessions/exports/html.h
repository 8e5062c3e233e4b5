#pragma once

#include <string_view>

#include "sessions/charts/chart.h"

/// Text and charts as parts of a page that has no scripts and needs no other file.
namespace runnel {

std::string escaped_html(std::string_view text);

/// The chart as SVG under its legend, or just its note if it has one. Its axes must not be logarithmic.
std::string figure_html(const Chart& chart);
/// The CSS that figures need, with their colours for light and dark pages.
std::string figure_style();

}  // namespace runnel
