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

  void show_touches(std::vector<Touch> touches, std::vector<Cache> caches);
  const std::vector<Touch>& touches() const { return touches_; }

  /// The buffer that the user has clicked, or nothing. Another click lets go of it.
  const std::string& chosen_buffer() const { return chosen_; }
  QRectF cell_of(size_t touch) const;

 signals:
  void buffer_chosen();

 protected:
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
