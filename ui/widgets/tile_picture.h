#pragma once

#include <QWidget>

#include "sessions/analysis/outline.h"

namespace runnel::ui {

/// For each buffer that a loop touches: how its tiles cover the buffer, and its bytes against the fast
/// memories. It belongs in a scroll area.
class TilePicture : public QWidget {
  Q_OBJECT

 public:
  TilePicture();

  /// The buffer `chosen` is tinted.
  void show_touches(std::vector<Touch> touches, std::vector<Cache> caches, const std::string& chosen);
  const std::vector<Touch>& touches() const { return touches_; }
  QRectF cell_of(size_t touch) const;

 signals:
  /// By a click or an arrow key. The name is empty if the user lets go of it.
  void buffer_chosen(const std::string& name);

 protected:
  void keyPressEvent(QKeyEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void paintEvent(QPaintEvent* event) override;

 private:
  void paint_tiles(QPainter& painter, const Touch& touch, const QRectF& space) const;
  void paint_gauge(QPainter& painter, const Touch& touch, const QRectF& space) const;

  std::vector<Touch> touches_;
  std::vector<Cache> caches_;
  std::string chosen_;
};

}  // namespace runnel::ui
