#include "ui/widgets/graph_view.h"

#include <QMouseEvent>
#include <QPainter>
#include <QPainterPath>
#include <QToolTip>
#include <algorithm>

#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {

constexpr int kBoxGap = 18;
constexpr int kLettersInBox = 15;

GraphView::GraphView() {
  setObjectName("graph");
  setBackgroundRole(QPalette::Base);
}

void GraphView::show_session(const SessionState& state, size_t selected_task) {
  selected_ = selected_task;
  calls_ = state.header().calls;
  labels_.clear();
  double slowest_ms = 0;
  for (size_t task = 0; task < state.tasks().size(); ++task) {
    slowest_ms = std::max(slowest_ms, state.progress(task).best_ms.value_or(0));
    if (state.header().calls.empty()) calls_.push_back({task, {}});
  }
  for (const Task& task : state.tasks()) {
    const std::optional<double> best = state.progress(labels_.size()).best_ms;
    labels_.push_back({qt(task.name), best ? figure_string(best) + " ms" : tr("no figure yet"),
                       best && slowest_ms > 0 ? std::optional(*best / slowest_ms) : std::nullopt});
  }
  fit_height();
  update();
}

int GraphView::columns() const {
  return std::max((width() - kBoxGap) / (kLettersInBox * fontMetrics().averageCharWidth() + kBoxGap), 1);
}

QRectF GraphView::box_of(size_t call) const {
  const int count = columns();
  const int line = static_cast<int>(call) / count;
  const int place = static_cast<int>(call) % count;
  const int across = std::clamp(static_cast<int>(calls_.size()), std::min(2, count), count);
  const QSizeF pitch(static_cast<double>(width() - kBoxGap) / across,
                     2 * fontMetrics().height() + 4 + kBoxGap);
  return {kBoxGap + pitch.width() * (line % 2 == 0 ? place : count - 1 - place),
          kBoxGap + pitch.height() * line, pitch.width() - kBoxGap, pitch.height() - kBoxGap};
}

void GraphView::fit_height() {
  setMinimumHeight(calls_.empty() ? 0 : static_cast<int>(box_of(calls_.size() - 1).bottom()) + kBoxGap);
}

std::optional<size_t> GraphView::task_at(QPointF point) const {
  for (size_t call = 0; call < calls_.size(); ++call) {
    if (box_of(call).contains(point)) return calls_[call].task;
  }
  return {};
}

bool GraphView::event(QEvent* event) {
  if (event->type() == QEvent::Resize) fit_height();
  if (event->type() != QEvent::ToolTip) return QWidget::event(event);
  const auto* hover = static_cast<QHelpEvent*>(event);
  const std::optional<size_t> task = task_at(hover->pos());
  QToolTip::showText(hover->globalPos(),
                     task ? plain_tip(labels_[*task].name + "\n" + labels_[*task].time) : QString(), this);
  return true;
}

void GraphView::mousePressEvent(QMouseEvent* event) {
  if (const std::optional<size_t> task = task_at(event->position())) emit task_clicked(*task);
}

// Neighbours are joined directly. Any other arrow runs in the gaps between the boxes.
void GraphView::paint_arrow(QPainter& painter, size_t from, size_t to) const {
  const QRectF source = box_of(from);
  const QRectF sink = box_of(to);
  QPolygonF line;
  if (to == from + 1 && source.top() == sink.top()) {
    const bool rightwards = source.left() < sink.left();
    line = {{rightwards ? source.right() : source.left(), source.center().y()},
            {rightwards ? sink.left() : sink.right(), sink.center().y()}};
  } else if (to == from + 1) {
    line = {{source.center().x(), source.bottom()}, {sink.center().x(), sink.top()}};
  } else {
    const double lane = kBoxGap / 2.0 + 2.0 * static_cast<double>(from % 3) - 2;
    const QPointF end(sink.left() + sink.width() / 4, sink.top());
    const double x = source.right() - source.width() / 4;
    if (source.top() == sink.top()) {
      line = {{x, source.top()}, {x, end.y() - lane}};
    } else {
      const double y = source.bottom() + kBoxGap - lane;
      line = {{x, source.bottom()}, {x, y}};
      if (y < end.y() - kBoxGap)
        line << QPointF(sink.left() - lane, y) << QPointF(sink.left() - lane, end.y() - lane);
    }
    line << QPointF(end.x(), end.y() - lane) << end;
  }
  const QColor colour = colour_of(to == from + 1 ? Tone::Faint : Tone::Blue, palette());
  painter.setPen(colour);
  painter.drawPolyline(line);
  const QPointF back = QLineF({}, line[line.size() - 2] - line.back()).unitVector().p2() * 5;
  const QPointF aside(back.y() * 0.6, -back.x() * 0.6);
  painter.setBrush(colour);
  painter.drawPolygon(QPolygonF{line.back(), line.back() + back + aside, line.back() + back - aside});
}

void GraphView::paint_box(QPainter& painter, size_t call) const {
  const Label& label = labels_[calls_[call].task];
  const QRectF box = box_of(call);
  const QColor fill = label.heat ? heat_colour(*label.heat) : palette().window().color();
  painter.setPen(Qt::NoPen);
  painter.setBrush(fill);
  painter.drawRoundedRect(box, 4, 4);
  if (calls_[call].task == selected_) {
    painter.setPen(QPen(palette().text().color(), 2));
    painter.setBrush(Qt::NoBrush);
    painter.drawRoundedRect(box.adjusted(-3, -3, 3, 3), 6, 6);
  }
  painter.setPen(qGray(fill.rgb()) > 130 ? Qt::black : Qt::white);
  painter.drawText(box, Qt::AlignCenter,
                   fontMetrics().elidedText(label.name, Qt::ElideRight, static_cast<int>(box.width()) - 6) +
                       "\n" + label.time);
}

void GraphView::paintEvent(QPaintEvent* event) {
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  const QRectF exposed = QRectF(event->rect()).adjusted(-kBoxGap, -kBoxGap, kBoxGap, kBoxGap);
  for (size_t call = 0; call < calls_.size(); ++call) {
    const QRectF box = box_of(call);
    for (const size_t input : calls_[call].inputs) {
      if (exposed.intersects(box.united(box_of(input)))) paint_arrow(painter, input, call);
    }
    if (exposed.intersects(box)) paint_box(painter, call);
  }
}

}  // namespace runnel::ui
