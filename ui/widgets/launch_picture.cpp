#include "ui/widgets/launch_picture.h"

#include <QPainter>
#include <cmath>

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {

constexpr int kPanelGap = 14;
constexpr int kNoteLines = 3;

LaunchPicture::LaunchPicture() {
  setObjectName("launch");
  setBackgroundRole(QPalette::Base);
  setAutoFillBackground(true);
  setMinimumHeight(13 * fontMetrics().lineSpacing());
}

void LaunchPicture::show_launch(GpuLaunch launch) {
  launch_ = std::move(launch);
  setToolTip(plain_tip(qt(gpu_launch_text(launch_)).trimmed()));
  update();
}

QRectF LaunchPicture::paint_words(QPainter& painter, const QRectF& panel, const QString& title,
                                  const QString& notes) const {
  const double line = fontMetrics().lineSpacing();
  QFont bold = font();
  bold.setBold(true);
  painter.setPen(palette().text().color());
  painter.setFont(bold);
  painter.drawText(panel, title);
  painter.setFont(font());
  const double height =
      std::max(kNoteLines * line, painter.boundingRect(panel, Qt::TextWordWrap, notes).height());
  painter.drawText(panel.adjusted(0, panel.height() - height, 0, 0), Qt::TextWordWrap, notes);
  return panel.adjusted(0, line + 4, 0, -height - 4);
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

void LaunchPicture::paint_resources(QPainter& painter, QRectF space) const {
  const double pitch = space.height() / static_cast<double>(launch_.resources.size());
  for (const GpuLaunch::Resource& resource : launch_.resources) {
    painter.drawText(space, tr("%1: %2 of %3")
                                .arg(qt(resource.name), QString::number(resource.used, 'f', 0),
                                     QString::number(resource.limit, 'f', 0)));
    QRectF bar(space.left(), space.top() + fontMetrics().height() + 1, space.width(), 6);
    painter.fillRect(bar, with_alpha(colour_of(Tone::Faint, palette()), 60));
    bar.setWidth(bar.width() * std::min(resource.used / resource.limit, 1.0));
    painter.fillRect(bar, colour_of(Tone::Green, palette()));
    space.setTop(space.top() + pitch);
  }
}

void LaunchPicture::paintEvent(QPaintEvent* /*event*/) {
  if (launch_.resources.empty()) return;
  QPainter painter(this);
  const double unit = (width() - 5 * kPanelGap) / 20.0;
  QRectF panel(kPanelGap, 6, 0, height() - 12);
  const auto next = [&](int units) {
    panel = {panel.width() > 0 ? panel.right() + kPanelGap : panel.left(), panel.top(), units * unit,
             panel.height()};
    return panel;
  };
  const auto shade = [&](Tone tone, int64_t band) {
    return with_alpha(colour_of(tone, palette()), band % 2 == 0 ? 230 : 110);
  };
  const auto innermost = [](const GpuLaunch::Level& level) {
    return level.loops.empty() ? 1 : level.loops.back().second;
  };

  const int64_t in_wave = std::max(int64_t{launch_.resident_blocks} * launch_.multiprocessors, int64_t{1});
  QRectF space = paint_words(
      painter, next(5), tr("The grid: %1 blocks").arg(launch_.grid.count()),
      tr("%1. That is %2 waves, each in one shade, of %4 multiprocessors with room for %3 each.")
          .arg(qt(launch_.grid.text()), QString::number(launch_.waves, 'f', 2),
               QString::number(launch_.resident_blocks), QString::number(launch_.multiprocessors)));
  paint_cells(painter, space, launch_.grid.count(), innermost(launch_.grid),
              [&](int64_t block) { return shade(Tone::Blue, block / in_wave); });

  const int64_t threads = launch_.block.count();
  const int64_t warps = (threads + kWarpSize - 1) / kWarpSize;
  space = paint_words(painter, next(5), tr("A block: %1 threads").arg(threads),
                      tr("%1. Each row is a warp. The occupancy is %2%, limited by %3.")
                          .arg(qt(launch_.block.text()), QString::number(100 * launch_.occupancy, 'f', 0),
                               qt(launch_.limiter)));
  paint_cells(painter, space, warps * kWarpSize, kWarpSize, [&](int64_t thread) {
    return thread < threads ? shade(Tone::Purple, thread / kWarpSize)
                            : with_alpha(colour_of(Tone::Faint, palette()), 50);
  });

  space = paint_words(painter, next(4), tr("A thread's tile: %1 outputs").arg(launch_.tile.count()),
                      tr("%1. Their sums stay in registers.").arg(qt(launch_.tile.text())));
  const int64_t last_axis =
      std::max(innermost(launch_.tile),
               int64_t{1} << (std::bit_width(static_cast<uint64_t>(launch_.tile.count())) / 2));
  paint_cells(painter, space, launch_.tile.count(), last_axis,
              [&](int64_t) { return shade(Tone::Orange, 0); });

  const QString accesses =
      tr("A warp's worst access takes %1 sectors of memory (4 when coalesced), and %2.")
          .arg(QString::number(launch_.sectors, 'g', 3),
               launch_.bank_passes > 1 ? tr("has %1-way bank conflicts").arg(launch_.bank_passes, 0, 'g', 3)
                                       : tr("has no bank conflict"));
  paint_resources(painter, paint_words(painter, next(6), tr("Against the limits"), accesses));
}

}  // namespace runnel::ui
