#include "ui/widgets/knob_slider.h"

#include <qcustomplot.h>

#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {

/// The picture alone. Both of its axes are logarithmic.
class KnobSlider::Track : public QCustomPlot {
 public:
  explicit Track(const Interval& values)
      : largest_(values.high),
        curve_(addGraph()),
        others_(addGraph()),
        measured_(addGraph()),
        handle_(new QCPItemStraightLine(this)),
        knob_(new QCPItemTracer(this)),
        arrow_(new QCPItemLine(this)) {
    constexpr double kMarginShare = 0.04;
    setAttribute(Qt::WA_TransparentForMouseEvents);
    setFocusPolicy(Qt::NoFocus);
    plotLayout()->setMinimumSize(0, 0);
    axisRect()->setMinimumSize(0, 0);
    axisRect()->setAutoMargins(QCP::msNone);
    axisRect()->setMinimumMargins({});
    QFont small = font();
    small.setPointSizeF(0.8 * small.pointSizeF());
    axisRect()->setMargins({1, 1, 1, QFontMetrics(small).height()});
    for (QCPAxis* axis : {xAxis, yAxis}) axis->setScaleType(QCPAxis::stLogarithmic);
    yAxis->setVisible(false);
    const double margin = std::pow(std::max(values.high / values.low, 2.0), kMarginShare);
    xAxis->setRange(values.low / margin, values.high * margin);
    xAxis->setTicker(ticks_);
    xAxis->setTickLength(3, 0);
    xAxis->setTickLabelFont(small);
    xAxis->setTickLabelPadding(1);
    xAxis->grid()->setVisible(false);
    for (QCPGraph* dots : {others_, measured_}) dots->setLineStyle(QCPGraph::lsNone);
    knob_->setStyle(QCPItemTracer::tsCircle);
    knob_->setSize(9);
    knob_->setInterpolating(true);
    arrow_->start->setParentAnchor(knob_->position);
    arrow_->end->setParentAnchor(knob_->position);
    arrow_->setHead({QCPLineEnding::esFlatArrow, 7, 6});
  }

  void show_curve(const KnobCurve& curve, const std::vector<KnobMark>& marks, const Interval& times) {
    // Slower times lie along the top.
    constexpr double kMarginShare = 0.14;
    const double margin = std::pow(times.high / times.low, kMarginShare);
    yAxis->setRange(times.low / margin, times.high * margin);
    for (QCPGraph* graph : {curve_, others_, measured_}) graph->data()->clear();
    values_.clear();
    for (const KnobCurve::Stop& stop : curve.stops) {
      values_.push_back(static_cast<double>(stop.value));
      curve_->addData(values_.back(), std::min(stop.predicted_ms, times.high));
    }
    for (const KnobMark& mark : marks)
      (mark.is_on_curve ? measured_ : others_)
          ->addData(static_cast<double>(mark.value), std::min(mark.ms, times.high));
    knob_->setGraph(values_.empty() ? nullptr : curve_);
    slope_ = curve.slope;
    shade_illegal(curve);
    label_stops();
    restyle();
  }

  void show_value(double value) {
    constexpr double kLeastSlope = 0.01;
    constexpr double kShortestArrow = 14;
    constexpr double kPixelsForSlopeOfOne = 70;
    constexpr double kGap = 6;
    handle_->point1->setCoords(value, 1);
    handle_->point2->setCoords(value, 2);
    knob_->setVisible(!values_.empty());
    if (!values_.empty()) {
      knob_->setGraphKey(value);
      knob_->updatePosition();
    }
    const double way = slope_ > 0 ? -1 : 1;
    const bool has_room = !values_.empty() && (way < 0 ? value > values_.front() : value < values_.back());
    arrow_->setVisible(has_room && std::abs(slope_) > kLeastSlope);
    arrow_->start->setCoords(way * kGap, 0);
    arrow_->end->setCoords(
        way * (kGap + kShortestArrow + kPixelsForSlopeOfOne * std::min(std::abs(slope_), 0.5)), 0);
    replot(rpQueuedReplot);
  }

  void restyle() {
    const QPalette colours = parentWidget()->palette();
    const QColor faint = colour_of(Tone::Faint, colours);
    const QColor blue = colour_of(Tone::Blue, colours);
    const QColor orange = colour_of(Tone::Orange, colours);
    const QColor ink = parentWidget()->hasFocus() ? colours.highlight().color() : colours.text().color();
    setBackground(colours.base());
    axisRect()->setBackground(with_alpha(parentWidget()->hasFocus() ? ink : faint, 22));
    xAxis->setBasePen(faint);
    xAxis->setTickPen(faint);
    xAxis->setTickLabelColor(colours.placeholderText().color());
    curve_->setPen(QPen(blue, 1.6));
    others_->setScatterStyle({QCPScatterStyle::ssCircle, with_alpha(orange, 150), 5});
    measured_->setScatterStyle({QCPScatterStyle::ssCircle, orange, orange, 6});
    handle_->setPen(QPen(ink, 2));
    knob_->setPen(QPen(ink, 2));
    knob_->setBrush(colours.base());
    arrow_->setPen(QPen(colour_of(Tone::Green, colours), 2));
    for (QCPItemRect* stretch : illegal_)
      stretch->setBrush(QBrush(with_alpha(colour_of(Tone::Red, colours), 130), Qt::BDiagPattern));
    replot(rpQueuedReplot);
  }

 protected:
  void resizeEvent(QResizeEvent* event) override {
    label_stops();
    QCustomPlot::resizeEvent(event);  // It draws.
  }

 private:
  // A stop reaches halfway to its neighbours. Past the last one, the axis has no room.
  void shade_illegal(const KnobCurve& curve) {
    for (QCPItemRect* stretch : std::exchange(illegal_, {})) removeItem(stretch);
    const auto shade = [this](double from, double to) {
      QCPItemRect* stretch = illegal_.emplace_back(new QCPItemRect(this));
      stretch->setLayer("grid");
      stretch->setPen(Qt::NoPen);
      stretch->topLeft->setCoords(from, yAxis->range().upper);
      stretch->bottomRight->setCoords(to, yAxis->range().lower);
    };
    double from = xAxis->range().lower;
    for (size_t at = 0; at < values_.size(); ++at) {
      const double next = at + 1 < values_.size() ? values_[at + 1] : values_[at] + 1;
      const double to = std::sqrt(values_[at] * next);
      if (!curve.stops[at].is_legal) shade(from, to);
      from = to;
    }
    if (!values_.empty() && values_.back() < largest_) shade(from, xAxis->range().upper);
  }

  // Each stop has a tick, and a number where there is room.
  void label_stops() {
    const QFontMetrics metrics(xAxis->tickLabelFont());
    const QCPRange range = xAxis->range();
    ticks_->clear();
    double free_from = -HUGE_VAL;
    for (const double value : values_) {
      const QString text = QString::number(value);
      const double middle = width() * std::log(value / range.lower) / std::log(range.upper / range.lower);
      const double half = metrics.horizontalAdvance(text + "0") / 2.0;
      const bool fits = middle - half >= free_from;
      if (fits) free_from = middle + half;
      ticks_->addTick(value, fits ? text : QString());
    }
  }

  double largest_;
  QCPGraph* curve_;
  QCPGraph* others_;
  QCPGraph* measured_;
  QCPItemStraightLine* handle_;
  QCPItemTracer* knob_;
  QCPItemLine* arrow_;
  std::vector<QCPItemRect*> illegal_;
  QSharedPointer<QCPAxisTickerText> ticks_ = QSharedPointer<QCPAxisTickerText>::create();
  std::vector<double> values_;
  double slope_ = 0;
};

KnobSlider::KnobSlider(const Knob& knob) : track_(new Track(range_of(knob))) {
  constexpr int kStopsOnPage = 3;
  track_->setParent(this);
  setObjectName("slider_" + qt(knob.name));
  setAccessibleName(qt(knob.name + ", " + knob.meaning));
  setOrientation(Qt::Horizontal);
  setFocusPolicy(Qt::StrongFocus);
  setCursor(Qt::PointingHandCursor);
  setRange(0, 0);
  setPageStep(kStopsOnPage);
  setMinimumSize(80, 3 * fontMetrics().height());
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
  track_->restyle();
  connect(this, &QAbstractSlider::valueChanged, this, [this](int stop) {
    const bool was_down = isSliderDown();  // A screen reader sets the value without a press.
    setSliderDown(true);
    emit moved_to(curve_.stops.at(static_cast<size_t>(stop)).value);
    setSliderDown(was_down);
  });
}

void KnobSlider::show_curve(KnobCurve curve, const std::vector<KnobMark>& marks, const Interval& times) {
  const QSignalBlocker quiet(this);
  curve_ = std::move(curve);
  marks_ = marks;
  setRange(0, std::max(static_cast<int>(curve_.stops.size()) - 1, 0));
  track_->show_curve(curve_, marks_, times);
  show_value(shown_);
}

void KnobSlider::show_value(double value) {
  const QSignalBlocker quiet(this);
  shown_ = value;
  setValue(stop_nearest(value));
  track_->show_value(value);
}

int KnobSlider::stop_nearest(double value) const {
  const auto distance = [&](const KnobCurve::Stop& stop) {
    return std::abs(std::log(static_cast<double>(stop.value) / value));
  };
  return static_cast<int>(std::ranges::min_element(curve_.stops, {}, distance) - curve_.stops.begin());
}

QPoint KnobSlider::pixel_of(double value) const {
  return {qRound(track_->xAxis->coordToPixel(value)), height() / 2};
}

QString KnobSlider::describe(const KnobCurve::Stop& stop) const {
  QString text = tr("At %1: %2 predicted").arg(stop.value).arg(qt(time_text(stop.predicted_ms)));
  if (!stop.is_legal) text += tr(", but not legal");
  for (const KnobMark& mark : marks_) {
    if (mark.value != stop.value) continue;
    text += (mark.is_on_curve ? tr("\n%1 measured") : tr("\n%1 measured at best, with any other knobs"))
                .arg(qt(time_text(mark.ms)));
  }
  return text;
}

bool KnobSlider::event(QEvent* event) {
  switch (event->type()) {
    case QEvent::Resize: track_->setGeometry(rect()); break;
    case QEvent::FocusOut: setSliderDown(false); [[fallthrough]];
    case QEvent::FocusIn:
    case QEvent::PaletteChange: track_->restyle(); break;
    case QEvent::ToolTip:
      if (const auto* help = static_cast<QHelpEvent*>(event); !curve_.stops.empty()) {
        const int stop = stop_nearest(track_->xAxis->pixelToCoord(help->pos().x()));
        QToolTip::showText(help->globalPos(), plain_tip(describe(curve_.stops[static_cast<size_t>(stop)])),
                           this);
      }
      return true;
    default: break;
  }
  return QAbstractSlider::event(event);
}

void KnobSlider::mousePressEvent(QMouseEvent* event) {
  if (event->button() != Qt::LeftButton) return event->ignore();
  setSliderDown(true);
  mouseMoveEvent(event);
}

void KnobSlider::mouseMoveEvent(QMouseEvent* event) {
  if (isSliderDown()) setValue(stop_nearest(track_->xAxis->pixelToCoord(event->position().x())));
}

void KnobSlider::mouseReleaseEvent(QMouseEvent* /*event*/) { setSliderDown(false); }

void KnobSlider::keyPressEvent(QKeyEvent* event) {
  static const QSet<int> moving{Qt::Key_Left, Qt::Key_Right,  Qt::Key_Home,
                                Qt::Key_End,  Qt::Key_PageUp, Qt::Key_PageDown};
  if (!moving.contains(event->key())) return event->ignore();
  setSliderDown(true);
  QAbstractSlider::keyPressEvent(event);
}

void KnobSlider::keyReleaseEvent(QKeyEvent* event) {
  if (!event->isAutoRepeat()) setSliderDown(false);
}

// The wheel scrolls the list of knobs.
void KnobSlider::wheelEvent(QWheelEvent* event) { event->ignore(); }

}  // namespace runnel::ui
