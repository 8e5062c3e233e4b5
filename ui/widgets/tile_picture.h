#pragma once

#include <QWidget>

#include "sessions/analysis/outline.h"

namespace runnel::ui {

/// For each buffer that a loop touches: how its tiles cover the buffer, and its bytes against the fast
/// memories. It belongs in a scroll area.
class TilePicture : public QWidget {
 public:
  TilePicture();

  void show_touches(std::vector<Touch> touches, std::vector<Cache> caches);
  const std::vector<Touch>& touches() const { return touches_; }

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  void paint_tiles(QPainter& painter, const Touch& touch, const QRectF& space) const;
  void paint_gauge(QPainter& painter, const Touch& touch, const QRectF& space) const;

  std::vector<Touch> touches_;
  std::vector<Cache> caches_;
};

}  // namespace runnel::ui
