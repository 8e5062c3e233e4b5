#include "ui/widgets/chart_canvas.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sessions/charts/ticks.h"
#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

/// Gives the window the ticks of the report.
class ChartTicker : public QCPAxisTicker {
 public:
  explicit ChartTicker(ChartAxis axis) : axis_(std::move(axis)) {}

  void generate(const QCPRange& range, const QLocale& /*locale*/, QChar /*format*/, int /*precision*/,
                QVector<double>& ticks, QVector<double>* /*sub_ticks*/, QVector<QString>* labels) override {
    axis_.range = {range.lower, range.upper};
    ticks.clear();
    if (labels != nullptr) labels->clear();
    for (const Tick& tick : ticks_of(axis_, tickCount())) {
      ticks.append(tick.value);
      if (labels != nullptr) labels->append(qt(tick.text));
    }
  }

 private:
  ChartAxis axis_;
};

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

void style_axis(QCPAxis& axis, const ChartAxis& wanted, const QPalette& palette) {
  const QColor faint = colour_of(Tone::Faint, palette);
  axis.setBasePen(faint);
  axis.setTickPen(faint);
  axis.setTickLength(0, 4);
  axis.setSubTicks(false);
  axis.setNumberFormat("g");
  axis.setTickLabelColor(palette.text().color());
  axis.setTickLabelPadding(3);
  axis.setLabel(qt(wanted.label));
  axis.setLabelColor(palette.text().color());
  axis.setTicker(QSharedPointer<ChartTicker>::create(wanted));
  axis.setScaleType(wanted.is_logarithmic() ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
  axis.grid()->setPen(with_alpha(faint, 50));
  axis.grid()->setZeroLinePen(Qt::NoPen);
}

double pixels_between(QPointF pixel, QPointF start, QPointF end) {
  return std::sqrt(QCPVector2D(pixel).distanceSquaredToLine(QCPVector2D(start), QCPVector2D(end)));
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
  connect(this, &QCustomPlot::beforeReplot, this, &ChartCanvas::thin_error_bars);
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
  legend->setBrush(Qt::NoBrush);
  legend->setIconSize(16, fontMetrics().height() + 2);
  legend->setRowSpacing(0);
  legend->setColumnSpacing(10);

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

QPointF ChartCanvas::pixel_of(ChartPoint point) const {
  return {xAxis->coordToPixel(point.x), yAxis->coordToPixel(point.y)};
}

ChartPoint ChartCanvas::point_at(QPointF pixel) const {
  return {xAxis->pixelToCoord(pixel.x()), yAxis->pixelToCoord(pixel.y())};
}

std::optional<size_t> ChartCanvas::id_near(QPointF pixel) const {
  constexpr double kPickPixels = 12;
  if (!axisRect()->rect().contains(pixel.toPoint())) return {};
  const ChartPoint place = point_at(pixel);
  const Interval reach{xAxis->pixelToCoord(pixel.x() - kPickPixels),
                       xAxis->pixelToCoord(pixel.x() + kPickPixels)};
  std::optional<size_t> nearest;
  double least = kPickPixels;
  for (const Series& series : chart_.series) {
    if (is_hidden(series)) continue;
    for (size_t at = 0; at < series.ids.size(); ++at) {
      const bool is_span = series.style == Series::Style::Spans && at % 2 == 1;
      const bool is_joined = is_span || (series.style == Series::Style::Path && at > 0);
      ChartPoint start = series.points[is_joined ? at - 1 : at], end = series.points[at];
      if (std::max(start.x, end.x) < reach.low || std::min(start.x, end.x) > reach.high) continue;
      if (is_span && std::abs(place.y - end.y) <= kSpanThickness / 2) start.y = end.y = place.y;
      const double distance = pixels_between(pixel, pixel_of(start), pixel_of(end));
      if (std::isnan(start.x) || std::isnan(end.x) || !(distance <= least)) continue;
      least = distance;
      nearest = series.ids[at];
    }
  }
  return nearest;
}

std::optional<int> ChartCanvas::legend_entry_at(QPoint pixel) const {
  for (int entry = 0; entry < legend->itemCount(); ++entry) {
    if (legend->item(entry) != nullptr && legend->item(entry)->outerRect().contains(pixel)) return entry;
  }
  return {};
}

void ChartCanvas::toggle_legend_entry(int entry) {
  if (entry >= legend->itemCount()) return;
  const auto* item = qobject_cast<QCPPlottableLegendItem*>(legend->item(entry));
  for (size_t at = 0; item != nullptr && at < drawn_.size(); ++at) {
    if (drawn_[at].sample == nullptr || legend->itemWithPlottable(drawn_[at].sample) != item) continue;
    if (hidden_.erase(chart_.series[at].name) == 0) hidden_.insert(chart_.series[at].name);
  }
  rebuild();
}

void ChartCanvas::clear_series() {
  for (const DrawnSeries& series : std::exchange(drawn_, {})) {
    for (QCPLayerable* part : series.parts) {
      if (auto* item = qobject_cast<QCPAbstractItem*>(part)) removeItem(item);
    }
  }
  clearPlottables();
  if (colour_scale_) body_->remove(colour_scale_);
  body_->simplify();
}

void ChartCanvas::rebuild() {
  clear_series();
  setBackground(palette().base());
  for (const auto& [axis, wanted] : {std::pair{xAxis, &chart_.x}, std::pair{yAxis, &chart_.y}}) {
    const QSignalBlocker unlimited(axis);
    style_axis(*axis, *wanted, palette());
    axis->setTickLabels(chart_.note.empty());
  }
  const QCPColorMap* map = chart_.heat ? draw_heat(*this, *chart_.heat) : nullptr;
  if (chart_.colours) {
    add_colour_scale(*chart_.colours, value_gradient(palette()));
  } else if (map != nullptr) {
    add_colour_scale(
        {chart_.heat->label, chart_.heat->range, ChartAxis::Scale::Decades, ChartAxis::Unit::Milliseconds},
        map->gradient());
  }
  for (const Series& series : chart_.series) add_series(series);
  note_->setText(qt(chart_.note));
  note_->setFont(font());
  note_->setTextColor(palette().placeholderText().color());
  note_->setVisible(!chart_.note.empty());
  fit_to_size();
  replot(rpQueuedReplot);
}

void ChartCanvas::add_series(const Series& series) {
  const DrawnSeries& drawn = drawn_.emplace_back(draw_series(*this, chart_, series));
  for (QCPLayerable* part : drawn.parts) part->setVisible(!is_hidden(series));
  if (series.name.empty() || drawn.sample == nullptr) return;
  drawn.sample->setName(qt(series.name));
  drawn.sample->addToLegend();
  QCPPlottableLegendItem* entry = legend->itemWithPlottable(drawn.sample);
  QFont lettering = font();
  lettering.setStrikeOut(is_hidden(series));
  entry->setFont(lettering);
  entry->setTextColor((is_hidden(series) ? palette().placeholderText() : palette().text()).color());
}

void ChartCanvas::add_colour_scale(const ChartAxis& axis, const QCPColorGradient& gradient) {
  colour_scale_ = new QCPColorScale(this);
  body_->addElement(0, 1, colour_scale_);
  colour_scale_->axis()->setPadding(4);
  colour_scale_->setBarWidth(10);
  colour_scale_->setMarginGroup(QCP::msTop | QCP::msBottom, plot_height_);
  colour_scale_->setRangeDrag(false);
  colour_scale_->setRangeZoom(false);
  colour_scale_->setGradient(gradient);
  style_axis(*colour_scale_->axis(), axis, palette());
  colour_scale_->setDataRange({axis.range.low, axis.range.high});
}

void ChartCanvas::thin_error_bars() {
  for (size_t at = 0; at < drawn_.size(); ++at) {
    int in_view = 0;
    for (const QCPErrorBars* bars : drawn_[at].errors)
      in_view += bars->findEnd(xAxis->range().upper, false) - bars->findBegin(xAxis->range().lower, false);
    const bool shows = !is_hidden(chart_.series[at]) && std::cmp_less_equal(in_view, kMostErrorBars);
    for (QCPErrorBars* bars : drawn_[at].errors) bars->setVisible(shows);
  }
}

/// Chooses how many ticks the axes have, and how many columns the legend.
void ChartCanvas::fit_to_size() {
  constexpr int kTickGapAcross = 75;
  constexpr int kTickGapUp = 42;
  constexpr int kLeastSteps = 4;
  xAxis->ticker()->setTickCount(std::max(width() / kTickGapAcross, kLeastSteps));
  yAxis->ticker()->setTickCount(std::max(height() / kTickGapUp, kLeastSteps));
  if (colour_scale_) colour_scale_->axis()->ticker()->setTickCount(yAxis->ticker()->tickCount());
  int widest_name = 0;
  for (const std::string& name : chart_.x.names)
    widest_name = std::max(widest_name, fontMetrics().horizontalAdvance(qt(name)));
  const bool names_fit = widest_name * std::ssize(chart_.x.names) < width() * 4 / 5;
  xAxis->setTickLabelRotation(names_fit ? 0 : -35);

  const int rim = legend->itemCount() > 0 ? 5 : 0;
  legend->setMargins({10, rim, kCornerPixels, rim});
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
