#pragma once

#include <QWidget>

#include "sessions/analysis/gpu_launch.h"

namespace runnel::ui {

/// A GPU kernel's grid, one block's warps and one thread's tile.
class LaunchPicture : public QWidget {
 public:
  LaunchPicture();

  void show_launch(GpuLaunch launch);
  const GpuLaunch& launch() const { return launch_; }

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  /// Draws the title and the loops, and gives the space below them.
  QRectF paint_words(QPainter& painter, const QRectF& panel, const QString& title,
                     const GpuLaunch::Level& level) const;
  void paint_cells(QPainter& painter, const QRectF& space, int64_t count, int64_t columns,
                   const std::function<QColor(int64_t)>& colour) const;

  GpuLaunch launch_;
};

}  // namespace runnel::ui
