#include "ui/widgets/tile_picture.h"

#include <QKeyEvent>
#include <QMouseEvent>
#include <QPainter>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/loops/print.h"
#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

constexpr int kPictureGap = 12;
constexpr int kMinWidth = 100;
constexpr int kMaxWidth = 280;
/// The gauge is logarithmic, and starts here.
constexpr double kMinBytes = 64;

/// The sizes along the buffer's two longest dimensions; the later one runs across.
QSizeF plane_of(const Touch& touch, const std::vector<double>& sizes) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t dimension) { return touch.shape[dimension]; });
  if (order.size() < 2) return {order.empty() ? 1 : sizes.front(), 1};
  return {sizes[std::max(order[0], order[1])], sizes[std::min(order[0], order[1])]};
}

QString sizes_text(const std::vector<double>& sizes) {
  QStringList words;
  for (const double size : sizes) words << QString::number(size, 'f', 0);
  return words.isEmpty() ? "1" : words.join("×");
}

}  // namespace

TilePicture::TilePicture() {
  setObjectName("tiles");
  setToolTip(tr(
      "<p>The whole loop touches what is blue, and one iteration what is framed in orange. The green bar "
      "has its bytes against the caches. Choose a buffer with a click or the arrow keys, and only the code "
      "that touches it is tinted.</p>"));
  setFocusPolicy(Qt::StrongFocus);
  setBackgroundRole(QPalette::Base);
}

void TilePicture::show_touches(std::vector<Touch> touches, std::vector<Cache> caches,
                               const std::string& chosen) {
  touches_ = std::move(touches);
  std::ranges::stable_sort(touches_, {}, [](const Touch& touch) {
    return std::pair(!is_argument(touch.scope), !is_global(touch.scope));
  });
  caches_ = std::move(caches);
  chosen_ = chosen;
  setMinimumSize(static_cast<int>(touches_.size()) * (kMinWidth + kPictureGap) + kPictureGap,
                 7 * fontMetrics().height());
  update();
}

QRectF TilePicture::cell_of(size_t touch) const {
  const double across =
      std::min((width() - kPictureGap) / static_cast<int>(touches_.size()) - kPictureGap, kMaxWidth);
  return {kPictureGap + static_cast<double>(touch) * (across + kPictureGap), kPictureGap / 2.0, across,
          static_cast<double>(height() - kPictureGap)};
}

// Past either end, none is chosen.
void TilePicture::keyPressEvent(QKeyEvent* event) {
  if (event->key() != Qt::Key_Left && event->key() != Qt::Key_Right) return QWidget::keyPressEvent(event);
  const size_t none = touches_.size();
  const auto at =
      static_cast<size_t>(std::ranges::find(touches_, chosen_, &Touch::buffer) - touches_.begin());
  const size_t next = (at + (event->key() == Qt::Key_Right ? 1 : none)) % (none + 1);
  emit buffer_chosen(next == none ? "" : touches_[next].buffer);
}

void TilePicture::mousePressEvent(QMouseEvent* event) {
  for (size_t at = 0; at < touches_.size(); ++at) {
    if (!cell_of(at).contains(event->position())) continue;
    emit buffer_chosen(chosen_ == touches_[at].buffer ? "" : touches_[at].buffer);
    return;
  }
}

void TilePicture::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  const double line = fontMetrics().height();
  if (touches_.empty()) {
    painter.setPen(palette().placeholderText().color());
    painter.drawText(rect(), Qt::AlignCenter,
                     tr("Select a loop of a compute region to see what it touches."));
    return;
  }
  for (const Touch& touch : touches_) {
    const QRectF cell = cell_of(static_cast<size_t>(&touch - touches_.data()));
    if (touch.buffer == chosen_)
      painter.fillRect(cell.adjusted(-4, -4, 4, 4), with_alpha(colour_of(Tone::Orange, palette()), 40));
    const auto write = [&](int number, const QString& text, const QColor& colour) {
      painter.setPen(colour);
      painter.drawText(QRectF(cell.left(), cell.top() + number * line, cell.width(), line),
                       fontMetrics().elidedText(text, Qt::ElideMiddle, static_cast<int>(cell.width())));
    };
    // Only the name is shortened, since part of a figure would mislead.
    const QString size = ": " + qt(bytes_text(touch.bytes));
    const int room = static_cast<int>(cell.width()) - fontMetrics().horizontalAdvance(size) - 1;
    write(0, fontMetrics().elidedText(qt(touch.buffer), Qt::ElideMiddle, room) + size,
          palette().text().color());
    write(1, sizes_text(touch.sides), colour_of(Tone::Blue, palette()));
    write(2, tr("of %1 %2").arg(scope_name(touch.scope), sizes_text(touch.shape)),
          colour_of(Tone::Faint, palette()));
    paint_tiles(painter, touch, cell.adjusted(0, 3 * line + 4, 0, -2 * line));
    if (touch.scope != Scope::Register)
      paint_gauge(painter, touch, QRectF(cell.left(), cell.bottom() - 1.5 * line, cell.width(), 1.5 * line));
  }
}

void TilePicture::paint_tiles(QPainter& painter, const Touch& touch, const QRectF& space) const {
  const QSizeF whole = plane_of(touch, touch.shape);
  // A long, thin buffer is drawn thicker than it is.
  const double aspect = std::clamp(whole.width() / whole.height(), 0.35, 6.0);
  const QRectF frame(space.topLeft(), QSizeF(aspect, 1).scaled(space.size(), Qt::KeepAspectRatio));
  const auto on_screen = [&](const std::vector<double>& sides) {
    const QSizeF part = plane_of(touch, sides);
    return QSizeF(std::max(frame.width() * part.width() / whole.width(), 2.0),
                  std::max(frame.height() * part.height() / whole.height(), 2.0));
  };
  const QColor faint = colour_of(Tone::Faint, palette());
  const QSizeF tile = on_screen(touch.sides);
  painter.fillRect(frame, with_alpha(faint, 28));
  painter.setPen(with_alpha(faint, 110));
  for (int step = 1; tile.width() >= 4 && step * tile.width() < frame.width() - 0.5; ++step) {
    painter.drawLine(QLineF(frame.topLeft(), frame.bottomLeft()).translated(step * tile.width(), 0));
  }
  for (int step = 1; tile.height() >= 4 && step * tile.height() < frame.height() - 0.5; ++step) {
    painter.drawLine(QLineF(frame.topLeft(), frame.topRight()).translated(0, step * tile.height()));
  }
  painter.setPen(faint);
  painter.drawRect(frame);
  painter.fillRect(QRectF(frame.topLeft(), tile), with_alpha(colour_of(Tone::Blue, palette()), 110));
  painter.setPen(QPen(colour_of(Tone::Orange, palette()), 2));
  painter.drawRect(QRectF(frame.topLeft(), on_screen(touch.step_sides)));
}

void TilePicture::paint_gauge(QPainter& painter, const Touch& touch, const QRectF& space) const {
  if (caches_.empty()) return;
  const auto place = [&](double bytes) {
    const double share =
        std::log(bytes / kMinBytes) / std::log(4 * static_cast<double>(caches_.back().bytes) / kMinBytes);
    return space.left() + space.width() * std::clamp(share, 0.01, 1.0);
  };
  QRectF bar(space.left(), space.top(), space.width(), space.height() / 3 - 1);
  painter.fillRect(bar, with_alpha(colour_of(Tone::Faint, palette()), 50));
  bar.setRight(place(touch.bytes));
  painter.fillRect(bar, colour_of(Tone::Green, palette()));
  painter.setPen(palette().text().color());
  for (const Cache& cache : caches_) {
    const double x = place(static_cast<double>(cache.bytes));
    painter.drawLine(QLineF(x, bar.top() - 1, x, bar.bottom() + 1));
    painter.drawText(QRectF(x - 40, bar.bottom(), 80, space.height()), Qt::AlignHCenter | Qt::AlignTop,
                     qt(cache.name));
  }
}

}  // namespace runnel::ui
