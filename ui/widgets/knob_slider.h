#pragma once

#include <QAbstractSlider>

#include "sessions/analysis/knob_curves.h"

namespace runnel::ui {

/// A slider over one knob's stops that carries the knob's curve: the predicted time, the measured trials, the
/// stretches that are not legal, and an arrow down the gradient. A held key counts as a drag.
class KnobSlider : public QAbstractSlider {
  Q_OBJECT

 public:
  explicit KnobSlider(const Knob& knob);

  /// `times` is the range of ms from its foot to its top. It sends no signal.
  void show_curve(KnobCurve curve, const std::vector<KnobMark>& marks, const Interval& times);
  /// Puts the handle there, also between stops. It sends no signal.
  void show_value(double value);
  const KnobCurve& curve() const { return curve_; }
  double shown_value() const { return shown_; }
  /// Where a value of the knob is, in this widget.
  QPoint pixel_of(double value) const;

 signals:
  /// The user has moved it to another stop. `sliderReleased` follows in the end.
  void moved_to(int64_t value);

 protected:
  bool event(QEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void keyReleaseEvent(QKeyEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;

 private:
  class Track;

  int stop_nearest(double value) const;
  QString describe(const KnobCurve::Stop& stop) const;

  Track* track_;
  KnobCurve curve_;
  std::vector<KnobMark> marks_;
  double shown_ = 1;
};

}  // namespace runnel::ui
