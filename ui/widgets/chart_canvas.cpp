#include "ui/widgets/chart_canvas.h"

#include <algorithm>
#include <cmath>

#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

/// On an axis that spans few powers, the library's own ticker leaves a single tick, or crowds even steps at
/// the upper end.
class RatioTicker : public QCPAxisTickerLog {
  QVector<double> createTickVector(double step, const QCPRange& range) override {
    const double ratio = range.upper / range.lower;
    if (ratio >= logBase() * logBase()) return QCPAxisTickerLog::createTickVector(step, range);
    const double least_ratio = std::pow(ratio, 0.7 / tickCount());
    QVector<double> ticks;
    for (const double tick : ratio >= 10 ? ones_twos_and_fives(range) : even_steps(step, range)) {
      if (tick >= range.lower && (ticks.isEmpty() || tick >= least_ratio * ticks.back())) ticks.append(tick);
    }
    return ticks;
  }

  static QVector<double> ones_twos_and_fives(const QCPRange& range) {
    const double power = std::pow(10, std::floor(std::log10(range.lower)));
    QVector<double> ticks{1, 2, 5, 10, 20, 50, 100, 200, 500};
    for (double& tick : ticks) tick *= power;
    return ticks;
  }

  QVector<double> even_steps(double step, const QCPRange& range) {
    return QCPAxisTicker::createTickVector(step, range);  // NOLINT(bugprone-parent-virtual-call)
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
    case Circles: {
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
    case Selection: return {QCPScatterStyle::ssCircle, QPen(colour, 2), Qt::NoBrush, 16};
    default: return {};
  }
}

}  // namespace

ChartCanvas::ChartCanvas()
    : body_(new QCPLayoutGrid), note_(new QCPTextElement(this)), plot_height_(new QCPMarginGroup(this)) {
  // Numbers read as in the tables, whatever the user's language.
  setLocale(QLocale::c());
  setPlottingHint(QCP::phImmediateRefresh, false);
  setAutoAddPlottableToLegend(false);
  setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
  for (QCPAxis* axis : {xAxis, yAxis}) limit_zoom(axis);
  axisRect()->setMarginGroup(QCP::msTop | QCP::msBottom, plot_height_);
  axisRect()->setMinimumMargins({6, 10, 18, 6});

  // The legend has rows of its own, where it hides no dot.
  QCPAxisRect* area = axisRect();
  plotLayout()->addElement(1, 0, body_);
  body_->addElement(0, 0, area);
  body_->setColumnSpacing(0);
  plotLayout()->addElement(0, 0, legend);
  plotLayout()->setRowStretchFactor(0, 1e-3);
  plotLayout()->setRowSpacing(0);
  legend->setVisible(true);
  legend->setBorderPen(Qt::NoPen);
  legend->setIconSize(20, fontMetrics().height() + 2);
  legend->setRowSpacing(0);
  legend->setColumnSpacing(14);

  // The note takes the whole of the plot's area, and breaks its lines there.
  axisRect()->insetLayout()->addElement(note_, QRectF(0, 0, 1, 1));
  note_->setLayer("legend");
  note_->setTextFlags(Qt::AlignCenter | Qt::TextWordWrap);
  note_->setMinimumSize(1, 1);
  note_->setMaximumSize(QWIDGETSIZE_MAX / 2, QWIDGETSIZE_MAX / 2);
}

void ChartCanvas::set_chart(Chart chart) {
  chart_ = std::move(chart);
  rebuild();
}

void ChartCanvas::show_everything() {
  const QSignalBlocker unlimited_across(xAxis), unlimited_up(yAxis);
  xAxis->setRange(chart_.x.range.low, chart_.x.range.high);
  yAxis->setRange(chart_.y.range.low, chart_.y.range.high);
  replot(rpQueuedReplot);
}

void ChartCanvas::rebuild() {
  clearPlottables();
  if (colour_scale_) body_->remove(colour_scale_);
  body_->simplify();
  setBackground(palette().base());
  for (const auto& [axis, wanted] : {std::pair{xAxis, &chart_.x}, std::pair{yAxis, &chart_.y}}) {
    const QSignalBlocker unlimited(axis);
    style_axis(*axis, wanted->label, palette());
    axis->setTickLabels(chart_.note.empty());
    axis->setTicker(ticker_for(*wanted));
    axis->setScaleType(wanted->is_logarithmic() ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
  }
  // White paths need a backing to show in a light legend.
  legend->setBrush(chart_.heat ? QBrush(QColor(0x3a3f47)) : QBrush());
  legend->setTextColor(chart_.heat ? Qt::white : palette().text().color());
  if (chart_.heat) add_heat(*chart_.heat);
  for (const Series& series : chart_.series) add_series(series);
  note_->setText(qt(chart_.note));
  note_->setFont(font());
  note_->setTextColor(palette().placeholderText().color());
  note_->setVisible(!chart_.note.empty());
  fit_to_size();
  replot(rpQueuedReplot);
}

void ChartCanvas::add_series(const Series& series) {
  using enum Series::Style;
  // Beyond this, dots that would cover each other are left out, and edges are not smoothed.
  constexpr qsizetype kMaxExactPoints = 3000;
  QVector<double> xs, ys;
  for (const auto& [x, y] : series.points) {
    if (!chart_.x.has_place_for(x) || !chart_.y.has_place_for(y)) continue;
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
  body_->addElement(0, 1, colour_scale_);
  colour_scale_->axis()->setPadding(8);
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

  const int rim = legend->itemCount() > 0 ? 5 : 0;
  legend->setMargins({16, rim, 6, rim});
  // Left to itself, a legend with a long name would push the plot out of the window, and an empty one would
  // shrink it.
  legend->setMinimumSize(1, 0);
  legend->setMaximumSize(QWIDGETSIZE_MAX / 2, QWIDGETSIZE_MAX);
  for (int columns = legend->itemCount(); columns > 0; --columns) {
    legend->setWrap(columns);
    legend->setFillOrder(QCPLegend::foColumnsFirst);
    if (legend->minimumOuterSizeHint().width() <= width()) break;
  }
  // The last column takes the spare width, so the entries stay together.
  for (int column = 0; column < legend->columnCount(); ++column)
    legend->setColumnStretchFactor(column, column + 1 < legend->columnCount() ? 1e-3 : 1);
}

void ChartCanvas::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) rebuild();
  QCustomPlot::changeEvent(event);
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
