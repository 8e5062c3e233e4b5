#pragma once

#include <QWidget>
#include <functional>

#include "sessions/charts/chart.h"

namespace runnel::ui {

class ChartCanvas;

/// Draws a chart. The wheel or + and - zoom, dragging or the arrow keys pan, and a double click or Home shows
/// everything again.
class Plot : public QWidget {
  Q_OBJECT

 public:
  explicit Plot(const char* name);

  /// Keeps the user's zoom, unless the axes now mean something else.
  void show_chart(Chart next);
  const Chart& chart() const;
  /// Gives the text that hovering over a point shows, from its id.
  void set_describer(std::function<QString(size_t)> describer) { describer_ = std::move(describer); }
  void fit();

  /// In this widget's pixels.
  QPointF pixel_of(ChartPoint point) const;
  /// `suffix` is png or pdf.
  void ask_to_export(const QString& suffix);

 signals:
  void clicked(size_t id);

 protected:
  bool event(QEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  void follow_mouse();
  void pan(QPointF pixels);
  void zoom(double factor);
  std::optional<size_t> id_near(QPointF pixel) const;
  bool save(const QString& path) const;

  ChartCanvas* canvas_;
  std::function<QString(size_t)> describer_;
  QPointF pressed_at_;
  bool is_dragging_ = false;
  bool has_own_view_ = false;  ///< The user has zoomed or panned.
};

}  // namespace runnel::ui
