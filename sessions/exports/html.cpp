#include "sessions/exports/html.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "engine/support/text.h"
#include "sessions/charts/ticks.h"

namespace runnel {
namespace {

/// An axis in the picture: its lowest value lies at the pixel `from`, and its highest at `to`.
struct PlacedAxis {
  const ChartAxis& axis;
  double from;
  double to;

  double pixel_of(double value) const { return std::lerp(from, to, axis.share_of(value)); }
};

/// The two axes of a picture.
struct PlacedAxes {
  PlacedAxis across;
  PlacedAxis up;

  /// Nothing if the axes have no place for it.
  std::optional<ChartPoint> pixel_of(ChartPoint point) const {
    if (!across.axis.has_place_for(point.x) || !up.axis.has_place_for(point.y)) return {};
    return ChartPoint(across.pixel_of(point.x), up.pixel_of(point.y));
  }
};

using Pixels = std::vector<std::optional<ChartPoint>>;

/// A mark as SVG's path data, from its centre, and its class.
std::pair<const char*, const char*> mark_of(Series::Style style) {
  using enum Series::Style;
  switch (style) {
    case Circles: return {"m-3 0a3 3 0 0 0 6 0a3 3 0 0 0-6 0", "filled"};
    case Spans:
    case Squares: return {"m-3-3h6v6h-6z", "filled"};
    case Diamonds: return {"m-4 0l4-4 4 4-4 4z", "filled"};
    case Triangles: return {"m-3.5 2.5l3.5-6 3.5 6z", "thin"};
    case Crosses:
    case Specks: return {"m-3-3l6 6m0-6l-6 6", "thin"};
    default: return {"m-4.5 0a4.5 4.5 0 0 0 9 0a4.5 4.5 0 0 0-9 0", "thin"};
  }
}

std::string toned_path(const Series& series, const char* kind, const std::string& data) {
  return fmt::format(R"(<path class="tone{} {}" d="{}"/>)", static_cast<int>(series.tone), kind, data);
}

std::string marks_svg(const Series& series, const Pixels& pixels) {
  // Of the marks in one such square only the first is drawn, so a long session still gives a small file.
  constexpr double kCellPixels = 3;
  const auto [mark, mark_class] = mark_of(series.style);
  std::set<std::pair<double, double>> covered;
  std::string data;
  for (const std::optional<ChartPoint>& pixel : pixels) {
    if (pixel &&
        covered.emplace(std::round(pixel->x / kCellPixels), std::round(pixel->y / kCellPixels)).second)
      data += fmt::format("M{:.1f} {:.1f}{}", pixel->x, pixel->y, mark);
  }
  return toned_path(series, mark_class, data);
}

std::string line_svg(const Series& series, const Pixels& pixels) {
  std::string data;
  bool goes_on = false;
  for (const std::optional<ChartPoint>& pixel : pixels) {
    if (!pixel) {
      if (series.style == Series::Style::Path) goes_on = false;
      continue;
    }
    if (goes_on && series.style == Series::Style::Steps) {
      data += fmt::format("H{:.1f}V{:.1f}", pixel->x, pixel->y);
    } else {
      data += fmt::format("{}{:.1f} {:.1f}", goes_on ? 'L' : 'M', pixel->x, pixel->y);
    }
    goes_on = true;
  }
  return toned_path(series, series.style == Series::Style::Dashes ? "dashed" : "thick", data);
}

std::string errors_svg(const Series& series, const PlacedAxes& axes) {
  if (series.errors.empty() || series.errors.size() > kMostErrorBars) return {};
  std::string data;
  for (size_t at = 0; at < series.errors.size(); ++at) {
    const std::optional<ChartPoint> low = axes.pixel_of({series.points[at].x, series.errors[at].low});
    const std::optional<ChartPoint> high = axes.pixel_of({series.points[at].x, series.errors[at].high});
    if (!low || !high) continue;
    data += fmt::format("M{:.1f} {:.1f}V{:.1f}", low->x, std::min(low->y, axes.up.from),
                        std::max(high->y, axes.up.to));
  }
  return toned_path(series, "thin", data);
}

std::string spans_svg(const Series& series, const PlacedAxes& axes) {
  std::string data;
  for (size_t at = 0; at + 1 < series.points.size(); at += 2) {
    const ChartPoint start = series.points[at], end = series.points[at + 1];
    const std::optional<ChartPoint> from = axes.pixel_of({start.x, start.y - kSpanThickness / 2});
    const std::optional<ChartPoint> to = axes.pixel_of({end.x, end.y + kSpanThickness / 2});
    if (from && to)
      data += fmt::format("M{0:.1f} {1:.1f}H{2:.1f}V{3:.1f}H{0:.1f}z", from->x, from->y, to->x, to->y);
  }
  return toned_path(series, "filled", data);
}

std::string labels_svg(const Series& series, const Pixels& pixels) {
  std::string svg;
  for (size_t at = 0; at < series.texts.size(); ++at) {
    if (!pixels[at]) continue;
    svg += fmt::format(R"(<text x="{:.1f}" y="{:.1f}">{}</text>)", pixels[at]->x + 3, pixels[at]->y + 4,
                       escaped_html(series.texts[at]));
  }
  return svg;
}

std::string series_svg(const Series& series, const Pixels& pixels, const PlacedAxes& axes) {
  if (series.style == Series::Style::Spans) return spans_svg(series, axes);
  if (series.style == Series::Style::Labels) return labels_svg(series, pixels);
  return errors_svg(series, axes) + (series.is_line() ? line_svg(series, pixels) : marks_svg(series, pixels));
}

std::string legend_entry(const Series& series) {
  const Pixels stroke{ChartPoint(0, 6), ChartPoint(20, 6)}, centre{ChartPoint(10, 6)};
  return fmt::format(R"(<span><svg width="24" height="12">{}</svg>{}</span> )",
                     series.is_line() ? line_svg(series, stroke) : marks_svg(series, centre),
                     escaped_html(series.name));
}

std::string axes_svg(const PlacedAxis& across, const PlacedAxis& up) {
  constexpr int kMostSteps = 7;
  std::string svg =
      fmt::format(R"(<text x="4" y="12">{}</text><text x="{}" y="{}" text-anchor="middle">{}</text>)",
                  escaped_html(up.axis.label), (across.from + across.to) / 2, up.from + 36,
                  escaped_html(across.axis.label));
  for (const auto& [tick, text] : ticks_of(up.axis, kMostSteps)) {
    svg += fmt::format(
        R"(<path class="grid" d="M{} {:.1f}H{}"/><text x="{}" y="{:.1f}" text-anchor="end">{}</text>)",
        across.from, up.pixel_of(tick), across.to, across.from - 6, up.pixel_of(tick) + 4,
        escaped_html(text));
  }
  for (const auto& [tick, text] : ticks_of(across.axis, kMostSteps)) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
        across.pixel_of(tick), up.from, up.to, up.from + 17, escaped_html(text));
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
  const PlacedAxes axes{{.axis = chart.x, .from = 64, .to = 624}, {.axis = chart.y, .from = 210, .to = 24}};
  std::string legend;
  std::string svg = axes_svg(axes.across, axes.up);
  for (const Series& series : chart.series) {
    Pixels pixels;
    for (const ChartPoint& point : series.points) pixels.push_back(axes.pixel_of(point));
    if (std::ranges::none_of(pixels, [](const auto& pixel) { return pixel.has_value(); })) continue;
    svg += series_svg(series, pixels, axes);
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
