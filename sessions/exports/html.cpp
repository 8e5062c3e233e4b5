#include "sessions/exports/html.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "engine/support/error.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

/// An axis in the picture: its lowest value lies at the pixel `from`, and its highest at `to`.
struct PlacedAxis {
  const ChartAxis& axis;
  double from;
  double to;

  double pixel_of(double value) const {
    return std::lerp(from, to, (value - axis.range.low) / (axis.range.high - axis.range.low));
  }
};

/// Three to seven round numbers in the axis's range, where it has that many.
std::vector<double> ticks_of(const ChartAxis& axis) {
  constexpr int kMaxSteps = 7;
  const double least = (axis.range.high - axis.range.low) / kMaxSteps;
  const double power = std::pow(10, std::floor(std::log10(least)));
  double step = 10 * power;
  for (const double factor : {5, 2, 1}) {
    if (factor * power >= least) step = factor * power;
  }
  if (axis.scale == ChartAxis::Scale::Whole) step = std::max(step, 1.0);
  const double first = std::ceil(axis.range.low / step);
  std::vector<double> ticks;
  for (int n = 0; n <= kMaxSteps && (first + n) * step <= axis.range.high; ++n)
    ticks.push_back((first + n) * step);
  return ticks;
}

/// A mark as SVG's path data, from its centre, and its class.
std::pair<const char*, const char*> mark_of(Series::Style style) {
  using enum Series::Style;
  switch (style) {
    case Circles: return {"m-3 0a3 3 0 0 0 6 0a3 3 0 0 0-6 0", "filled"};
    case Squares: return {"m-3-3h6v6h-6z", "filled"};
    case Diamonds: return {"m-4 0l4-4 4 4-4 4z", "filled"};
    case Triangles: return {"m-3.5 2.5l3.5-6 3.5 6z", "thin"};
    case Crosses:
    case Specks: return {"m-3-3l6 6m0-6l-6 6", "thin"};
    default: return {"m-4.5 0a4.5 4.5 0 0 0 9 0a4.5 4.5 0 0 0-9 0", "thin"};
  }
}

std::string path_of(const Series& series, const std::vector<ChartPoint>& pixels) {
  // Of the marks in one such square only the first is drawn, so a long session still gives a small file.
  constexpr double kCellPixels = 3;
  const auto [mark, mark_class] = mark_of(series.style);
  std::set<std::pair<double, double>> covered;
  std::string data;
  for (const auto& [x, y] : pixels) {
    if (!series.is_line()) {
      if (covered.emplace(std::round(x / kCellPixels), std::round(y / kCellPixels)).second)
        data += fmt::format("M{:.1f} {:.1f}{}", x, y, mark);
    } else if (series.style == Series::Style::Steps && !data.empty()) {
      data += fmt::format("H{:.1f}V{:.1f}", x, y);
    } else {
      data += fmt::format("{}{:.1f} {:.1f}", data.empty() ? 'M' : 'L', x, y);
    }
  }
  const char* line_class = series.style == Series::Style::Dashes ? "dashed" : "thick";
  return fmt::format(R"(<path class="tone{} {}" d="{}"/>)", static_cast<int>(series.tone),
                     series.is_line() ? line_class : mark_class, data);
}

std::string legend_entry(const Series& series) {
  const std::vector<ChartPoint> stroke{{0, 6}, {20, 6}}, centre{{10, 6}};
  return fmt::format(R"(<span><svg width="24" height="12">{}</svg>{}</span> )",
                     path_of(series, series.is_line() ? stroke : centre), escaped_html(series.name));
}

std::string axes_svg(const PlacedAxis& across, const PlacedAxis& up) {
  std::string svg =
      fmt::format(R"(<text x="4" y="12">{}</text><text x="{}" y="{}" text-anchor="middle">{}</text>)",
                  escaped_html(up.axis.label), (across.from + across.to) / 2, up.from + 36,
                  escaped_html(across.axis.label));
  for (const double tick : ticks_of(up.axis)) {
    svg += fmt::format(
        R"(<path class="grid" d="M{} {:.1f}H{}"/><text x="{}" y="{:.1f}" text-anchor="end">{:g}</text>)",
        across.from, up.pixel_of(tick), across.to, across.from - 6, up.pixel_of(tick) + 4, tick);
  }
  for (const double tick : ticks_of(across.axis)) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4:g}</text>)",
        across.pixel_of(tick), up.from, up.to, up.from + 17, tick);
  }
  return svg;
}

}  // namespace

std::string escaped_html(std::string_view text) {
  static const std::map<char, const char*> entities{
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}};
  std::string html;
  for (const char letter : printable(text))
    html += entities.contains(letter) ? entities.at(letter) : std::string(1, letter);
  return html;
}

std::string figure_html(const Chart& chart) {
  if (!chart.note.empty()) return "<p>" + escaped_html(chart.note) + "</p>\n";
  ensure(!chart.x.is_logarithmic() && !chart.y.is_logarithmic(), "a report has no logarithmic axes");
  const PlacedAxis across{.axis = chart.x, .from = 64, .to = 624};
  const PlacedAxis up{.axis = chart.y, .from = 210, .to = 24};
  std::string legend;
  std::string svg = axes_svg(across, up);
  for (const Series& series : chart.series) {
    std::vector<ChartPoint> pixels;
    for (const auto& [x, y] : series.points) {
      if (chart.x.has_place_for(x) && chart.y.has_place_for(y))
        pixels.emplace_back(across.pixel_of(x), up.pixel_of(y));
    }
    if (pixels.empty()) continue;
    svg += path_of(series, pixels);
    if (!series.name.empty()) legend += legend_entry(series);
  }
  return fmt::format(
      R"(<figure><figcaption>{}</figcaption><svg viewBox="0 0 640 250" role="img">{}</svg></figure>)"
      "\n",
      legend, svg);
}

std::string figure_style() {
  std::string light, dark;
  for (int tone = 0; tone <= static_cast<int>(Tone::White); ++tone) {
    const Shades shades = shades_of(static_cast<Tone>(tone));
    light += fmt::format(".tone{} {{ color: #{:06x}; }} ", tone, shades.on_light);
    dark += fmt::format(".tone{} {{ color: #{:06x}; }} ", tone, shades.on_dark);
  }
  return R"(
figure { margin: 1em 0; max-width: 640px; font-size: 12px; fill: currentColor; }
figcaption span { white-space: nowrap; margin-right: 1em; }
path { fill: none; stroke: currentColor; }
path.grid { stroke: #8884; }
path.filled { fill: currentColor; fill-opacity: .75; stroke: none; }
path.thick { stroke-width: 2; }
path.dashed { stroke-dasharray: 5 4; }
)" + light +
         "\n@media (prefers-color-scheme: dark) { " + dark + "}";
}

}  // namespace runnel
