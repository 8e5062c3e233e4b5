#pragma once

#include <QWidget>
#include <functional>

#include "ui/charts/chart.h"

class QCPColorScale;
class QCustomPlot;

namespace runnel::ui {

/// Draws a chart. The wheel or + and - zoom, dragging or the arrow keys pan, and a double click or Home shows
/// everything again.
class Plot : public QWidget {
  Q_OBJECT

 public:
  explicit Plot(const char* name);

  /// Keeps the user's zoom, unless the axes now mean something else.
  void show_chart(Chart chart);
  const Chart& chart() const { return chart_; }
  /// Gives the text that hovering over a point shows, from its id.
  void set_describer(std::function<QString(size_t)> describer) { describer_ = std::move(describer); }
  void fit();

  /// In this widget's pixels.
  QPointF pixel_of(QPointF point) const;
  /// `suffix` is png or pdf.
  void ask_to_export(const QString& suffix);

 signals:
  void clicked(size_t id);

 protected:
  bool event(QEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  void redraw();
  void restyle();
  void draw_heat(const HeatMap& heat);
  std::optional<size_t> id_near(QPointF pixel) const;
  bool save(const QString& path);

  QCustomPlot* canvas_;
  QCPColorScale* colour_scale_ = nullptr;
  Chart chart_;
  std::function<QString(size_t)> describer_;
  QPointF pressed_at_;
  bool zoomed_ = false;
};

}  // namespace runnel::ui
