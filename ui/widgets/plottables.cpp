#include "ui/widgets/plottables.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

/// Dots that are coloured by a value share a graph for each of so many shades.
constexpr int kValueShades = 32;

QColor value_colour(double share, const QPalette& palette) {
  // The end that would vanish in the background is cut off.
  const bool is_dark = palette.base().color().lightness() < 128;
  return heat_colour(is_dark ? std::lerp(1.0, 0.2, share) : std::lerp(0.0, 0.92, share));
}

QCPScatterStyle scatter_for(const Series& series, const QColor& colour, const QPalette& palette) {
  using enum Series::Style;
  const QColor fill = with_alpha(colour, series.tone == Tone::Faint ? 70 : 190);
  switch (series.style) {
    case Circles: {
      if (!series.values.empty()) return {QCPScatterStyle::ssCircle, palette.base().color(), colour, 11};
      QCPScatterStyle dot(QCPScatterStyle::ssCircle, colour, fill, 6);
      // The constructor would take this to mean the line's pen. Dots without a rim are quicker to draw.
      dot.setPen(Qt::NoPen);
      return dot;
    }
    case Squares: return {QCPScatterStyle::ssSquare, colour, fill, 6};
    case Diamonds: return {QCPScatterStyle::ssDiamond, colour, fill, 8};
    case Triangles: return {QCPScatterStyle::ssTriangle, colour, 7};
    case Crosses: return {QCPScatterStyle::ssCross, QPen(colour, 1.4), Qt::NoBrush, 7};
    case Specks: return {QCPScatterStyle::ssCross, colour, 4};
    case Rings: return {QCPScatterStyle::ssCircle, QPen(colour, 1.4), Qt::NoBrush, 9};
    case Selection: return {QCPScatterStyle::ssCircle, QPen(colour, 2), Qt::NoBrush, 17};
    default: return {};
  }
}

class SeriesDrawer {
 public:
  SeriesDrawer(QCustomPlot& canvas, const Chart& chart, const Series& series)
      : canvas_(canvas), chart_(chart), series_(series) {}

  DrawnSeries draw() {
    switch (series_.style) {
      case Series::Style::Path: add_paths(); break;
      case Series::Style::Spans: add_spans(); break;
      case Series::Style::Labels: add_labels(); break;
      default: add_graphs();
    }
    return drawn_;
  }

 private:
  bool has_place(size_t at) const {
    return chart_.x.has_place_for(series_.points[at].x) && chart_.y.has_place_for(series_.points[at].y);
  }

  /// A value that is no number gets the last shade.
  int shade_of(size_t at) const {
    if (series_.values.empty()) return 0;
    const double share = std::max(std::fmin(chart_.colours.value().share_of(series_.values[at]), 1.0), 0.0);
    return static_cast<int>(std::lround(share * (kValueShades - 1)));
  }

  QColor colour_for(int shade) const {
    if (series_.values.empty()) return colour_of(series_.tone, canvas_.palette());
    return value_colour(shade / (kValueShades - 1.0), canvas_.palette());
  }

  void keep(QCPAbstractPlottable* plottable) {
    drawn_.parts.push_back(plottable);
    drawn_.sample = plottable;
  }

  void add_graphs() {
    std::map<int, std::vector<size_t>, std::greater<>> by_shade;
    for (size_t at = 0; at < series_.points.size(); ++at) {
      if (has_place(at)) by_shade[shade_of(at)].push_back(at);
    }
    const auto x_of = [this](size_t at) { return series_.points[at].x; };
    for (auto& [shade, members] : by_shade) {
      if (!std::ranges::is_sorted(members, {}, x_of)) std::ranges::stable_sort(members, {}, x_of);
      add_graph(members, colour_for(shade));
    }
  }

  void add_graph(const std::vector<size_t>& members, const QColor& colour) {
    using enum Series::Style;
    // Beyond this, dots that would cover each other are left out, and edges are not smoothed.
    constexpr size_t kMaxExactPoints = 3000;
    const bool is_exact = series_.points.size() <= kMaxExactPoints;
    QVector<QCPGraphData> data;
    data.reserve(std::ssize(members));
    for (const size_t at : members) data.append({series_.points[at].x, series_.points[at].y});
    QCPGraph* graph = canvas_.addGraph();
    graph->data()->set(data, true);
    if (!series_.is_line()) graph->setLineStyle(QCPGraph::lsNone);
    if (series_.style == Steps) graph->setLineStyle(QCPGraph::lsStepLeft);
    graph->setScatterStyle(scatter_for(series_, colour, canvas_.palette()));
    graph->setAdaptiveSampling(!is_exact);
    const bool is_thick = series_.style == Line || series_.style == Steps;
    graph->setPen(QPen(colour, is_thick ? 2 : 1, series_.style == Dashes ? Qt::DashLine : Qt::SolidLine));
    graph->setAntialiased(is_exact);
    graph->setAntialiasedScatters(is_exact);
    keep(graph);
    if (!series_.errors.empty()) add_errors(members, graph, colour);
  }

  void add_errors(const std::vector<size_t>& members, QCPGraph* graph, const QColor& colour) {
    auto* bars = new QCPErrorBars(canvas_.xAxis, canvas_.yAxis);
    for (const size_t at : members) {
      const double y = series_.points[at].y;
      // The library draws no arm for an error that is no number.
      const auto arm_to = [&](double end) {
        return chart_.y.has_place_for(end) && end != y ? std::abs(end - y) : qQNaN();
      };
      bars->addData(arm_to(series_.errors[at].low), arm_to(series_.errors[at].high));
    }
    bars->setDataPlottable(graph);
    bars->setPen(with_alpha(colour, 150));
    bars->setWhiskerWidth(5);
    bars->setSymbolGap(0);
    drawn_.errors.push_back(bars);
  }

  void add_paths() {
    const int alpha = series_.tone == Tone::Faint ? 45 : 200;
    QCPCurve* curve = nullptr;
    for (size_t at = 0; at < series_.points.size(); ++at) {
      if (!has_place(at)) {
        curve = nullptr;
        continue;
      }
      if (curve == nullptr) {
        curve = new QCPCurve(canvas_.xAxis, canvas_.yAxis);
        curve->setPen(with_alpha(colour_for(shade_of(at)), alpha));
        keep(curve);
      }
      curve->addData(series_.points[at].x, series_.points[at].y);
    }
  }

  // A box plot without whiskers is the library's only bar that starts anywhere.
  void add_spans() {
    QVector<QCPStatisticalBoxData> data;
    for (size_t at = 0; at + 1 < series_.points.size(); at += 2) {
      if (!has_place(at) || !has_place(at + 1)) continue;
      const double from = series_.points[at].x, to = series_.points[at + 1].x;
      data.append({series_.points[at].y, from, from, from, to, to});
    }
    if (data.isEmpty()) return;
    auto* boxes = new QCPStatisticalBox(canvas_.yAxis, canvas_.xAxis);
    boxes->data()->set(data);
    boxes->setWidth(kSpanThickness);
    boxes->setPen(colour_for(0));
    boxes->setBrush(with_alpha(colour_for(0), 150));
    boxes->setWhiskerPen(Qt::NoPen);
    boxes->setWhiskerBarPen(Qt::NoPen);
    boxes->setMedianPen(Qt::NoPen);
    keep(boxes);
  }

  void add_labels() {
    QFont small = canvas_.font();
    small.setPointSizeF(0.85 * small.pointSizeF());
    for (size_t at = 0; at < series_.texts.size(); ++at) {
      if (!has_place(at)) continue;
      auto* label = new QCPItemText(&canvas_);
      label->position->setCoords(series_.points[at].x, series_.points[at].y);
      label->setPositionAlignment(Qt::AlignLeft | Qt::AlignVCenter);
      label->setPadding({2, 0, 2, 0});
      label->setText(qt(series_.texts[at]));
      label->setFont(small);
      label->setColor(colour_for(shade_of(at)));
      label->setBrush(with_alpha(canvas_.palette().base().color(), 190));
      drawn_.parts.push_back(label);
    }
  }

  QCustomPlot& canvas_;
  const Chart& chart_;
  const Series& series_;
  DrawnSeries drawn_;
};

}  // namespace

DrawnSeries draw_series(QCustomPlot& canvas, const Chart& chart, const Series& series) {
  return SeriesDrawer(canvas, chart, series).draw();
}

QCPColorMap* draw_heat(QCustomPlot& canvas, const HeatMap& heat) {
  const size_t rows = heat.values.rows(), columns = heat.values.columns();
  auto* map = new QCPColorMap(canvas.xAxis, canvas.yAxis);
  map->data()->setSize(static_cast<int>(columns), static_cast<int>(rows));
  map->data()->setRange({heat.across.low, heat.across.high}, {heat.up.low, heat.up.high});
  for (size_t cell = 0; cell < rows * columns; ++cell) {
    const size_t row = cell / columns, column = cell % columns;
    // `fmin` gives a cost that is not a number the slowest grey.
    const double value =
        heat.shaded[cell] ? heat.range.high : std::fmin(heat.values(row, column), heat.range.high);
    map->data()->setCell(static_cast<int>(column), static_cast<int>(row), value);
  }
  // So few levels have edges, which read as contours.
  constexpr int kLevels = 12;
  QCPColorGradient greys;
  greys.setLevelCount(kLevels);
  greys.setColorStopAt(0, canvas.palette().base().color());
  greys.setColorStopAt(1, canvas.palette().base().color().lightness() < 128 ? 0x5c6470 : 0xa4adba);
  map->setGradient(greys);
  map->setDataScaleType(QCPAxis::stLogarithmic);
  map->setDataRange({heat.range.low, heat.range.high});
  return map;
}

QCPColorGradient value_gradient(const QPalette& palette) {
  QCPColorGradient gradient;
  for (int shade = 0; shade < kValueShades; ++shade) {
    const double share = shade / (kValueShades - 1.0);
    gradient.setColorStopAt(share, value_colour(share, palette));
  }
  return gradient;
}

}  // namespace runnel::ui
