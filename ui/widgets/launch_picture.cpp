#include "ui/widgets/launch_picture.h"

#include <QPainter>
#include <cmath>

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {

constexpr int kPanelGap = 8;

LaunchPicture::LaunchPicture() {
  setObjectName("launch");
  setBackgroundRole(QPalette::Base);
  setAutoFillBackground(true);
  setMinimumHeight(4 * fontMetrics().lineSpacing());
}

void LaunchPicture::show_launch(GpuLaunch launch) {
  launch_ = std::move(launch);
  const QString words = tr("The grid: %1. Each shade is a wave.\nA block: %2. Each row is a warp.\n"
                           "A thread's tile: %3. Its sums stay in registers.")
                            .arg(qt(launch_.grid.text()), qt(launch_.block.text()), qt(launch_.tile.text()));
  setToolTip(plain_tip(words));
  setAccessibleDescription(words);
  update();
}

QRectF LaunchPicture::paint_words(QPainter& painter, const QRectF& panel, const QString& title,
                                  const GpuLaunch::Level& level) const {
  const double line = fontMetrics().lineSpacing();
  QFont bold = font();
  bold.setBold(true);
  painter.setPen(palette().text().color());
  painter.setFont(bold);
  painter.drawText(panel, Qt::TextSingleLine, title);
  painter.setFont(font());
  painter.setPen(palette().placeholderText().color());
  painter.drawText(
      panel.adjusted(0, line, 0, 0), Qt::TextSingleLine,
      fontMetrics().elidedText(qt(level.text()), Qt::ElideRight, static_cast<int>(panel.width())));
  return panel.adjusted(0, 2 * line + 3, 0, 0);
}

// Where the cells would be too small to see, each stands for several.
void LaunchPicture::paint_cells(QPainter& painter, const QRectF& space, int64_t count, int64_t columns,
                                const std::function<QColor(int64_t)>& colour) const {
  constexpr double kMinSide = 3, kMaxSide = 22;
  const int64_t stride = 1 + static_cast<int64_t>(static_cast<double>(count) * kMinSide * kMinSide * 1.2 /
                                                  std::max(space.width() * space.height(), 1.0));
  const int64_t cells = (count + stride - 1) / stride;
  const auto side_for = [&](int64_t across) {
    const int64_t rows = (cells + across - 1) / across;
    return std::min(
        {space.width() / static_cast<double>(across), space.height() / static_cast<double>(rows), kMaxSide});
  };
  if (stride > 1 || side_for(columns) < kMinSide)
    columns = std::max<int64_t>(
        std::llround(std::sqrt(static_cast<double>(cells) * space.width() / std::max(space.height(), 1.0))),
        1);
  const double side = std::max(std::floor(side_for(columns)), 2.0);
  for (int64_t cell = 0; cell < cells; ++cell) {
    const std::ldiv_t place = std::div(cell, columns);
    painter.fillRect(
        QRectF(std::floor(space.left()) + side * static_cast<double>(place.rem),
               std::floor(space.top()) + side * static_cast<double>(place.quot), side - 1, side - 1),
        colour(cell * stride));
  }
}

void LaunchPicture::paintEvent(QPaintEvent* /*event*/) {
  if (launch_.resources.empty()) return;
  QPainter painter(this);
  const double pitch = (width() - kPanelGap) / 3.0;
  const auto panel = [&](int place) {
    return QRectF(kPanelGap + place * pitch, 4, pitch - kPanelGap, height() - 8);
  };
  const auto shade = [&](Tone tone, int64_t band) {
    return with_alpha(colour_of(tone, palette()), band % 2 == 0 ? 230 : 110);
  };
  const auto innermost = [](const GpuLaunch::Level& level) {
    return level.loops.empty() ? 1 : level.loops.back().second;
  };

  const int64_t in_wave = std::max(int64_t{launch_.resident_blocks} * launch_.multiprocessors, int64_t{1});
  QRectF space = paint_words(painter, panel(0), tr("%1 blocks").arg(launch_.grid.count()), launch_.grid);
  paint_cells(painter, space, launch_.grid.count(), innermost(launch_.grid),
              [&](int64_t block) { return shade(Tone::Blue, block / in_wave); });

  const int64_t threads = launch_.block.count();
  const int64_t warps = (threads + kWarpSize - 1) / kWarpSize;
  space = paint_words(painter, panel(1), tr("of %1 threads").arg(threads), launch_.block);
  paint_cells(painter, space, warps * kWarpSize, kWarpSize, [&](int64_t thread) {
    return thread < threads ? shade(Tone::Purple, thread / kWarpSize)
                            : with_alpha(colour_of(Tone::Faint, palette()), 50);
  });

  space = paint_words(painter, panel(2), tr("of %1 outputs").arg(launch_.tile.count()), launch_.tile);
  const int64_t last_axis =
      std::max(innermost(launch_.tile),
               int64_t{1} << (std::bit_width(static_cast<uint64_t>(launch_.tile.count())) / 2));
  paint_cells(painter, space, launch_.tile.count(), last_axis,
              [&](int64_t) { return shade(Tone::Orange, 0); });
}

}  // namespace runnel::ui
