#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/formula/interval.h"
#include "engine/support/matrix.h"

/// What the plots of the window and of the report show, as plain data.
namespace runnel {

/// Colours by role.
enum class Tone : uint8_t { Blue, Orange, Green, Purple, Red, Sky, Faint, Ink, White };

/// As 0xRRGGBB, each to read well on its background.
struct Shades {
  uint32_t on_light;
  uint32_t on_dark;
};

/// The hues are Okabe and Ito's, which colour-blind readers can tell apart.
Shades shades_of(Tone tone);

struct ChartPoint {
  ChartPoint(double across = 0, double up = 0) : x(across), y(up) {}
  bool operator==(const ChartPoint&) const = default;

  double x;
  double y;
};

/// In units of y.
constexpr double kSpanThickness = 0.7;
/// With more of a series' points in view, its error bars would only hide them.
constexpr size_t kMostErrorBars = 600;

struct Series {
  enum class Style : uint8_t {
    Circles,
    Squares,
    Diamonds,
    Triangles,
    Crosses,
    Specks,
    Rings,
    Selection,
    Line,
    Dashes,
    Steps,
    Path,   ///< Joins its points in their order. `end_path` lets another one start.
    Spans,  ///< Level bars, from `add_span`.
    Labels  ///< Each of `texts`, beside its point.
  };

  std::string name;  ///< Without one it is not in the legend.
  Style style;
  Tone tone;
  std::vector<ChartPoint> points{};
  std::vector<size_t> ids{};       ///< If the points can be clicked: what each stands for.
  std::vector<Interval> errors{};  ///< Along y, one for each point or none.
  /// One for each point or none. They colour it by `Chart::colours`; a path takes that of its first point.
  std::vector<double> values{};
  std::vector<std::string> texts{};

  void add(ChartPoint point, size_t id) {
    points.push_back(point);
    ids.push_back(id);
  }
  /// Its two ends are two points.
  void add_span(Interval across, double y, size_t id) {
    add({across.low, y}, id);
    add({across.high, y}, id);
  }
  /// Adds a point that has no place.
  void end_path();
  /// Whether its points are joined, and not marked one by one.
  bool is_line() const {
    return style == Style::Line || style == Style::Dashes || style == Style::Steps || style == Style::Path;
  }
};

struct ChartAxis {
  enum class Scale : uint8_t { Linear, Whole, Decades, Doublings };
  /// The ticks carry it, as in "5.9 ns" or "16 MiB", so the label names none.
  enum class Unit : uint8_t { None, Milliseconds, Bytes };

  std::string label;
  Interval range{0, 1};
  Scale scale = Scale::Linear;
  Unit unit = Unit::None;
  std::vector<std::string> names{};  ///< If there are any, they are the ticks, at 0, 1, 2 and so on.

  bool is_logarithmic() const { return scale == Scale::Decades || scale == Scale::Doublings; }
  bool has_place_for(double value) const;
  /// Where a value lies, from 0 at the low end of the range to 1 at the high end.
  double share_of(double value) const;
  /// The inverse of `share_of`.
  double value_at(double share) const;
  /// With its unit, or as its name.
  std::string text_of(double value) const;
};

/// Times in milliseconds, as greys. Its cells are spread evenly over the screen, between the ends of each
/// side.
struct HeatMap {
  std::string label;
  Interval across, up, range;
  Matrix values;
  std::vector<bool> shaded;  ///< Row by row.
};

struct Chart {
  ChartAxis x{}, y{};
  std::vector<Series> series{};  ///< Later ones are drawn on top. Empty ones are left out.
  std::optional<HeatMap> heat{};
  std::string note{};                  ///< Says why there is nothing to see.
  std::optional<ChartAxis> colours{};  ///< The scale for the series that have `values`.

  /// The range of the points' `x` or `y`, with a margin and without their errors. `by_ratio` suits a
  /// logarithmic axis.
  Interval span(double ChartPoint::* side, bool by_ratio) const;
};

}  // namespace runnel
