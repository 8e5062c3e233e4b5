#pragma once

#include <QWidget>
#include <array>
#include <functional>
#include <memory>

#include "sessions/charts/chart.h"

namespace runnel::ui {

class ChartCanvas;
class ChartCursor;

/// Draws a chart, which the user can pan, zoom, read off and click, by mouse or by keys. Its menu lists them.
class Plot : public QWidget {
  Q_OBJECT

 public:
  explicit Plot(const char* name);
  ~Plot() override;

  /// Keeps the user's zoom, unless the axes now mean something else, and the user's choice of scales.
  void show_chart(Chart next);
  const Chart& chart() const;
  /// Gives the text that hovering over a point shows, from its id.
  void set_describer(std::function<QString(size_t)> describer) { describer_ = std::move(describer); }
  /// From now on a drag draws a box, which is sent as `brushed`. With Shift it still zooms.
  void enable_brushing() { brushes_ = true; }
  void fit();

  /// In this widget's pixels.
  QPointF pixel_of(ChartPoint point) const;
  /// `suffix` is png or pdf.
  void ask_to_export(const QString& suffix);

 signals:
  void clicked(size_t id);
  /// By a double click, or Enter.
  void opened(size_t id);
  /// One of the horizontal axis's names.
  void name_clicked(size_t name);
  void brushed(runnel::Interval across, runnel::Interval up);

 protected:
  bool event(QEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  /// An axis as the chart gave it, and whether the user wants its other scale.
  struct Side {
    double ChartPoint::* coordinate;
    ChartAxis given{};
    bool is_switched = false;
    QAction* action = nullptr;
  };

  void add_commands();
  QAction* add_command(const QString& text, QKeyCombination keys, const std::function<void()>& command);
  void add_corner();
  void follow_mouse();
  void on_press(const QMouseEvent* event);
  void on_move(const QMouseEvent* event);
  void on_release(const QMouseEvent* event);

  void click_at(QPointF pixel);
  /// False if there is no point.
  bool open_at(QPointF pixel);
  void move_cursor(QPointF pixel);
  /// The middle of the plot while it is hidden.
  QPointF cursor_pixel() const;
  void step_cursor(int way);
  void finish_box(bool zooms);
  void pan(QPointF pixels);
  void zoom(Qt::Orientations sides, double factor);
  /// After the user has changed it.
  void keep_view();
  void toggle_scale(Side& side);
  bool save(const QString& path);

  ChartCanvas* canvas_;
  std::unique_ptr<ChartCursor> cursor_;
  QWidget* corner_ = nullptr;  ///< Its buttons show while the plot has the pointer or the focus.
  std::array<Side, 2> sides_{Side{&ChartPoint::x}, Side{&ChartPoint::y}};
  std::function<QString(size_t)> describer_;
  QPointF pressed_at_;
  bool is_dragging_ = false;
  bool box_zooms_ = true;
  bool brushes_ = false;
  bool has_own_view_ = false;  ///< The user has zoomed or panned.
};

}  // namespace runnel::ui
