#include "ui/widgets/chart_canvas.h"

#include <algorithm>
#include <cmath>

#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

/// The library's own ticker for ratios may leave a single tick on an axis, or crowd even steps at its upper
/// end.
class RatioTicker : public QCPAxisTickerLog {
  QVector<double> createTickVector(double step, const QCPRange& range) override {
    const double ratio = range.upper / range.lower;
    if (ratio >= logBase() * logBase()) return QCPAxisTickerLog::createTickVector(step, range);
    const double least_ratio = std::pow(ratio, 0.7 / tickCount());
    QVector<double> ticks;
    // NOLINTNEXTLINE(bugprone-parent-virtual-call)
    for (const double tick : QCPAxisTicker::createTickVector(step, range)) {
      if (tick >= range.lower && (ticks.isEmpty() || tick >= least_ratio * ticks.back())) ticks.append(tick);
    }
    return ticks;
  }
};

QSharedPointer<QCPAxisTicker> ticker_for(const ChartAxis& axis) {
  if (axis.is_logarithmic()) {
    const auto powers = QSharedPointer<RatioTicker>::create();
    powers->setLogBase(axis.scale == ChartAxis::Scale::Doublings ? 2 : 10);
    return powers;
  }
  if (axis.scale == ChartAxis::Scale::Linear) return QSharedPointer<QCPAxisTicker>::create();
  const auto whole = QSharedPointer<QCPAxisTickerFixed>::create();
  whole->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
  return whole;
}

/// Takes back a zoom after which six digits would not tell the ticks apart, or a double not hold the ends.
void limit_zoom(QCPAxis* axis) {
  constexpr double kMinRelativeWidth = 1e-4;
  constexpr double kMaxValue = 1e30;
  const auto check = [axis](const QCPRange& next, const QCPRange& before) {
    const double largest = std::max(std::abs(next.lower), std::abs(next.upper));
    const bool is_too_narrow = next.size() < std::max(kMinRelativeWidth * largest, 1 / kMaxValue);
    const bool is_too_wide =
        largest > kMaxValue || (axis->scaleType() == QCPAxis::stLogarithmic && next.lower < 1 / kMaxValue);
    const QSignalBlocker unchecked(axis);
    if (is_too_narrow || is_too_wide) axis->setRange(before);
  };
  QObject::connect(axis, qOverload<const QCPRange&, const QCPRange&>(&QCPAxis::rangeChanged), axis, check);
}

void style_axis(QCPAxis& axis, const std::string& label, const QPalette& palette) {
  const QColor faint = colour_of(Tone::Faint, palette);
  axis.setBasePen(faint);
  axis.setTickPen(faint);
  axis.setTickLength(0, 4);
  axis.setSubTicks(false);
  axis.setNumberFormat("g");
  axis.setTickLabelColor(palette.text().color());
  axis.setTickLabelPadding(3);
  axis.setLabel(qt(label));
  axis.setLabelColor(palette.text().color());
  axis.grid()->setPen(with_alpha(faint, 50));
  axis.grid()->setZeroLinePen(Qt::NoPen);
}

QCPScatterStyle scatter_for(Series::Style style, const QColor& colour) {
  using enum Series::Style;
  const QColor fill = with_alpha(colour, 190);
  switch (style) {
    case Circles: return {QCPScatterStyle::ssCircle, QPen(Qt::NoPen), fill, 6};
    case Squares: return {QCPScatterStyle::ssSquare, colour, fill, 6};
    case Diamonds: return {QCPScatterStyle::ssDiamond, colour, fill, 8};
    case Triangles: return {QCPScatterStyle::ssTriangle, colour, 7};
    case Crosses: return {QCPScatterStyle::ssCross, QPen(colour, 1.4), Qt::NoBrush, 7};
    case Specks: return {QCPScatterStyle::ssCross, colour, 4};
    case Rings: return {QCPScatterStyle::ssCircle, QPen(colour, 1.4), Qt::NoBrush, 9};
    case Selection: return {QCPScatterStyle::ssCircle, QPen(colour, 2), Qt::NoBrush, 16};
    default: return {};
  }
}

}  // namespace

ChartCanvas::ChartCanvas() : note_(new QCPTextElement(this)), plot_height_(new QCPMarginGroup(this)) {
  // Numbers read as in the tables, whatever the user's language.
  setLocale(QLocale::c());
  setPlottingHint(QCP::phImmediateRefresh, false);
  setAutoAddPlottableToLegend(false);
  setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
  for (QCPAxis* axis : {xAxis, yAxis}) limit_zoom(axis);
  axisRect()->setMarginGroup(QCP::msTop | QCP::msBottom, plot_height_);
  axisRect()->setMinimumMargins({6, 10, 18, 6});

  // The legend has rows of its own, where it hides no dot.
  plotLayout()->insertRow(0);
  plotLayout()->addElement(0, 0, legend);
  plotLayout()->setRowStretchFactor(0, 1e-3);
  plotLayout()->setRowSpacing(0);
  plotLayout()->setColumnSpacing(0);
  legend->setVisible(true);
  legend->setBorderPen(Qt::NoPen);
  legend->setIconSize(20, 14);
  legend->setRowSpacing(0);
  legend->setColumnSpacing(14);

  // The note takes the whole of the plot's area, and breaks its lines there.
  axisRect()->insetLayout()->addElement(note_, QRectF(0, 0, 1, 1));
  note_->setLayer("legend");
  note_->setTextFlags(Qt::AlignCenter | Qt::TextWordWrap);
  note_->setMinimumSize(1, 1);
  note_->setMaximumSize(QWIDGETSIZE_MAX / 2, QWIDGETSIZE_MAX / 2);
}

void ChartCanvas::show_chart(const Chart& chart, bool keeps_view) {
  clearPlottables();
  if (colour_scale_) plotLayout()->remove(colour_scale_);
  plotLayout()->simplify();
  setBackground(palette().base());
  for (const auto& [axis, wanted] : {std::pair{xAxis, &chart.x}, std::pair{yAxis, &chart.y}}) {
    const QSignalBlocker unlimited(axis);
    style_axis(*axis, wanted->label, palette());
    axis->setTickLabels(chart.note.empty());
    axis->setTicker(ticker_for(*wanted));
    axis->setScaleType(wanted->is_logarithmic() ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
    if (!keeps_view) axis->setRange(wanted->range.low, wanted->range.high);
  }
  // White paths need a backing to show in a light legend.
  legend->setBrush(chart.heat ? QBrush(QColor(0x3a3f47)) : QBrush());
  legend->setTextColor(chart.heat ? Qt::white : palette().text().color());
  if (chart.heat) add_heat(*chart.heat);
  for (const Series& series : chart.series) add_series(series, chart);
  note_->setText(qt(chart.note));
  note_->setFont(font());
  note_->setTextColor(palette().placeholderText().color());
  note_->setVisible(!chart.note.empty());
  fit_to_size();
  replot(rpQueuedReplot);
}

void ChartCanvas::add_series(const Series& series, const Chart& chart) {
  using enum Series::Style;
  // Beyond this, dots that would cover each other are left out, and edges are not smoothed.
  constexpr qsizetype kMaxExactPoints = 3000;
  QVector<double> xs, ys;
  for (const auto& [x, y] : series.points) {
    if (!chart.x.has_place_for(x) || !chart.y.has_place_for(y)) continue;
    xs.append(x);
    ys.append(y);
  }
  if (xs.isEmpty()) return;
  const bool is_exact = xs.size() <= kMaxExactPoints;
  const QColor colour = colour_of(series.tone, palette());
  QCPAbstractPlottable* drawn = nullptr;
  if (series.style == Path) {
    auto* curve = new QCPCurve(xAxis, yAxis);
    curve->setData(xs, ys);
    drawn = curve;
  } else {
    QCPGraph* graph = addGraph();
    graph->setData(xs, ys, std::ranges::is_sorted(xs));
    if (!series.is_line()) graph->setLineStyle(QCPGraph::lsNone);
    if (series.style == Steps) graph->setLineStyle(QCPGraph::lsStepLeft);
    graph->setScatterStyle(scatter_for(series.style, colour));
    graph->setAdaptiveSampling(!is_exact);
    drawn = graph;
  }
  const bool is_thick = series.style == Line || series.style == Steps;
  drawn->setPen(QPen(colour, is_thick ? 2 : 1, series.style == Dashes ? Qt::DashLine : Qt::SolidLine));
  drawn->setAntialiased(is_exact);
  drawn->setAntialiasedScatters(is_exact);
  drawn->setName(qt(series.name));
  if (!series.name.empty()) drawn->addToLegend();
}

void ChartCanvas::add_heat(const HeatMap& heat) {
  colour_scale_ = new QCPColorScale(this);
  plotLayout()->addElement(1, 1, colour_scale_);
  colour_scale_->setMarginGroup(QCP::msTop | QCP::msBottom, plot_height_);
  colour_scale_->setRangeDrag(false);
  colour_scale_->setRangeZoom(false);
  style_axis(*colour_scale_->axis(), heat.label, palette());

  const size_t rows = heat.values.rows(), columns = heat.values.columns();
  auto* map = new QCPColorMap(xAxis, yAxis);
  map->data()->setSize(static_cast<int>(columns), static_cast<int>(rows));
  map->data()->setRange({heat.across.low, heat.across.high}, {heat.up.low, heat.up.high});
  for (size_t cell = 0; cell < rows * columns; ++cell) {
    const size_t row = cell / columns, column = cell % columns;
    // `fmin` gives a cost that is not a number the slowest colour.
    map->data()->setCell(static_cast<int>(column), static_cast<int>(row),
                         std::fmin(heat.values(row, column), heat.range.high));
    map->data()->setAlpha(static_cast<int>(column), static_cast<int>(row), heat.shaded[cell] ? 90 : 255);
  }
  constexpr int kStops = 8;
  QCPColorGradient gradient;
  for (int stop = 0; stop <= kStops; ++stop)
    gradient.setColorStopAt(1.0 * stop / kStops, heat_colour(1.0 * stop / kStops));
  map->setColorScale(colour_scale_);
  map->setGradient(gradient);
  map->setDataRange({heat.range.low, heat.range.high});
}

/// Chooses how many ticks the axes have, and how many columns the legend.
void ChartCanvas::fit_to_size() {
  constexpr int kTickGapAcross = 90;
  constexpr int kTickGapUp = 55;
  xAxis->ticker()->setTickCount(std::max(width() / kTickGapAcross, 3));
  yAxis->ticker()->setTickCount(std::max(height() / kTickGapUp, 3));

  const int room = width() - (colour_scale_ ? kTickGapAcross : 0);
  const int rim = legend->itemCount() > 0 ? 5 : 0;
  legend->setMargins({16, rim, 6, rim});
  // Left to itself, a legend with a long name would push the plot out of the window, and an empty one would
  // shrink it.
  legend->setMinimumSize(1, 0);
  legend->setMaximumSize(QWIDGETSIZE_MAX / 2, QWIDGETSIZE_MAX);
  for (int columns = legend->itemCount(); columns > 0; --columns) {
    legend->setWrap(columns);
    legend->setFillOrder(QCPLegend::foColumnsFirst);
    if (legend->minimumOuterSizeHint().width() <= room) break;
  }
  // The last column takes the spare width, so the entries stay together.
  for (int column = 0; column < legend->columnCount(); ++column)
    legend->setColumnStretchFactor(column, column + 1 < legend->columnCount() ? 1e-3 : 1);
}

// The library does not notice when the window moves to a screen with finer pixels.
void ChartCanvas::paintEvent(QPaintEvent* event) {
  if (bufferDevicePixelRatio() != devicePixelRatioF()) {
    setBufferDevicePixelRatio(devicePixelRatioF());
    replot();
  }
  QCustomPlot::paintEvent(event);
}

void ChartCanvas::resizeEvent(QResizeEvent* event) {
  fit_to_size();
  QCustomPlot::resizeEvent(event);
}

}  // namespace runnel::ui
