#pragma once

#include <QPointF>
#include <QString>
#include <optional>
#include <vector>

#include "engine/formula/interval.h"
#include "engine/support/matrix.h"

/// What the plots show, as plain data.
namespace runnel::ui {

/// Colours by role. The theme gives each a shade that reads well on its background.
enum class Tone : uint8_t { Blue, Orange, Green, Purple, Red, Sky, Faint, Ink, White };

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
    Path
  };

  QString name;  ///< Without one it is not in the legend.
  Style style;
  Tone tone;
  std::vector<QPointF> points{};
  std::vector<size_t> ids{};  ///< If the points can be clicked: what each stands for.

  void add(QPointF point, size_t id) {
    points.push_back(point);
    ids.push_back(id);
  }
};

struct ChartAxis {
  enum class Scale : uint8_t { Linear, Whole, Decades, Doublings };

  QString label;
  Interval range{0, 1};
  Scale scale = Scale::Linear;
};

/// Its cells are spread evenly over the screen, between the ends of each side.
struct HeatMap {
  QString label;
  Interval across, up, range;
  Matrix values;
  std::vector<bool> shaded;  ///< Row by row.
};

struct Chart {
  ChartAxis x{}, y{};
  std::vector<Series> series{};  ///< Later ones are drawn on top. Empty ones are left out.
  std::optional<HeatMap> heat{};
  QString note{};  ///< Says why there is nothing to see.

  /// The range of the points' `x` or `y`, with a margin. `by_ratio` suits a logarithmic axis.
  Interval span(qreal (QPointF::*side)() const, bool by_ratio) const;
};

}  // namespace runnel::ui
