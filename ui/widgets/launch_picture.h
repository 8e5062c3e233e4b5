#pragma once

#include <QWidget>

#include "sessions/analysis/gpu_launch.h"

namespace runnel::ui {

/// A GPU kernel's grid, one block's warps and one thread's tile, with its resources against their limits.
class LaunchPicture : public QWidget {
 public:
  LaunchPicture();

  void show_launch(GpuLaunch launch);
  const GpuLaunch& launch() const { return launch_; }

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  /// Draws the title and the notes, and gives the space between them.
  QRectF paint_words(QPainter& painter, const QRectF& panel, const QString& title,
                     const QString& notes) const;
  void paint_cells(QPainter& painter, const QRectF& space, int64_t count, int64_t columns,
                   const std::function<QColor(int64_t)>& colour) const;
  void paint_resources(QPainter& painter, QRectF space) const;

  GpuLaunch launch_;
};

}  // namespace runnel::ui
