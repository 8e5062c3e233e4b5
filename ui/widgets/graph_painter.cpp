#include "ui/widgets/graph_painter.h"

#include <QPainterPath>

#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

QString shape_string(const Shape& shape) {
  QStringList sizes;
  for (const Size& size : shape) sizes << qt(to_string(size));
  return sizes.join("×");
}

QString time_string(const SessionState& state, std::optional<double> ms) {
  return !ms ? QObject::tr("no figure yet")
             : (state.header().predict_only ? QObject::tr("%1 ms predicted") : QObject::tr("%1 ms"))
                   .arg(figure_string(ms));
}

}  // namespace

QString describe_call(const SessionState& state, const KernelCall& call) {
  const Task& task = state.tasks()[call.task];
  QStringList lines{
      qt(task.label), QObject::tr("Time: %1").arg(time_string(state, state.progress(call.task).best_ms)),
      QObject::tr("Task: %1").arg(qt(task.name)), QObject::tr("Calls of that task: %1").arg(task.count)};
  if (!call.shape.empty()) lines << QObject::tr("Result: %1").arg(shape_string(call.shape));
  if (!call.module.empty()) lines << QObject::tr("Module: %1").arg(qt(printable(call.module)));
  if (!call.nodes.empty()) lines << QString() << QObject::tr("The model's nodes in this kernel:");
  for (const std::string& node : call.nodes) lines << qt(printable(node));
  return lines.join('\n');
}

double GraphPainter::slowest_ms() const {
  double slowest = 0;
  for (size_t task = 0; task < state.tasks().size(); ++task)
    slowest = std::max(slowest, state.progress(task).best_ms.value_or(0));
  return slowest;
}

QColor GraphPainter::fill_of(const GraphLayout::Box& box, double slowest) const {
  const std::optional<double> best = state.progress(calls[box.call].task).best_ms;
  return best && slowest > 0 ? heat_colour(*best / slowest) : palette.window().color();
}

void GraphPainter::paint_frame(const GraphLayout::Frame& frame) const {
  const RepeatedBlock& block = blocks[frame.block];
  std::optional<double> total = 0;
  for (size_t call = block.first; call < block.end() && total; ++call) {
    const std::optional<double> best = state.progress(calls[call].task).best_ms;
    total = best ? std::optional(*total + *best) : std::nullopt;
  }
  const QString modules = qt(block_modules(calls, block));
  const QString title = QString("%1 %2 times, %3 in all%4")
                            .arg(frame.is_folded ? "▸" : "▾", QString::number(block.times),
                                 time_string(state, total), modules.isEmpty() ? "" : ": " + modules);
  painter.setPen(QPen(colour_of(Tone::Faint, palette), 1, Qt::DashLine));
  painter.setBrush(palette.alternateBase());
  painter.drawRoundedRect(frame.rect, 8, 8);
  const QRectF words = frame.rect.adjusted(8, 3, -8, 0);
  painter.setPen(palette.text().color());
  painter.drawText(words,
                   painter.fontMetrics().elidedText(title, Qt::ElideMiddle, static_cast<int>(words.width())));
}

// An arrow that passes other rows swings out to the side of them.
void GraphPainter::paint_arrow(const GraphLayout::Box& from, const GraphLayout::Box& to) const {
  const double line = painter.fontMetrics().height();
  const bool passes = to.rect.top() - from.rect.bottom() > 2 * from.rect.height();
  const double side = from.rect.center().x() + to.rect.center().x() < 0 ? -1 : 1;
  const auto edge = [&](const QRectF& rect) {
    return QPointF(rect.center().x() + side * rect.width() / 2, rect.center().y());
  };
  const auto port = [](const QRectF& rect, const QRectF& other) {
    return std::clamp(other.center().x(), rect.right() - 0.2 * rect.width(),
                      rect.right() - 0.08 * rect.width());
  };
  const bool is_straight = std::abs(from.rect.left() - to.rect.left()) < 1;
  const QPointF start =
      passes ? edge(from.rect)
             : QPointF(is_straight ? port(from.rect, to.rect) : from.rect.center().x(), from.rect.bottom());
  const QPointF end =
      passes
          ? edge(to.rect)
          : QPointF(is_straight ? start.x() : to.rect.center().x() + 0.1 * (start.x() - to.rect.center().x()),
                    to.rect.top());
  QPainterPath path(start);
  if (passes) {
    const double lane = side * (std::max(side * start.x(), side * end.x()) + 2 * line);
    path.cubicTo({lane, start.y()}, {lane, end.y()}, end);
  } else {
    path.cubicTo({start.x(), (start.y() + end.y()) / 2}, {end.x(), start.y()}, end);
  }
  const QColor colour = colour_of(passes ? Tone::Blue : Tone::Faint, palette);
  painter.strokePath(path, QPen(colour, 1.2));
  const QPointF back = passes ? QPointF(6 * side, -2) : QPointF(0, -6);
  const QPointF aside(back.y() / 2, -back.x() / 2);
  painter.setPen(Qt::NoPen);
  painter.setBrush(colour);
  painter.drawPolygon(QPolygonF{end, end + back + aside, end + back - aside});
}

void GraphPainter::paint_box(const GraphLayout::Box& box, double slowest) const {
  const KernelCall& call = calls[box.call];
  const QColor fill = fill_of(box, slowest);
  painter.setOpacity(matches && !matches->contains(box.call) ? 0.25 : 1);
  painter.setPen(Qt::NoPen);
  painter.setBrush(fill);
  painter.drawRoundedRect(box.rect, 5, 5);
  if (call.task == calls[selected].task) {
    painter.setPen(QPen(palette.text().color(), &box == &layout.boxes[layout.box_of_call[selected]] ? 3 : 1));
    painter.setBrush(Qt::NoBrush);
    painter.drawRoundedRect(box.rect.adjusted(-3, -3, 3, 3), 7, 7);
  }
  painter.setPen(qGray(fill.rgb()) > 130 ? Qt::black : Qt::white);
  const QFont plain = painter.font();
  QRectF words = box.rect.adjusted(7, 3, -7, 0);
  const auto write = [&](const QString& left, const QString& right, Qt::TextElideMode elision) {
    const QFontMetrics metrics = painter.fontMetrics();
    painter.drawText(words, Qt::AlignRight, right);
    painter.drawText(
        words, metrics.elidedText(left, elision,
                                  static_cast<int>(words.width()) - metrics.horizontalAdvance(right + " ")));
    words.setTop(words.top() + metrics.height() + 1);
  };
  QFont bold = plain;
  bold.setBold(true);
  painter.setFont(bold);
  write(qt(call_name(state.header(), call)), time_string(state, state.progress(call.task).best_ms),
        Qt::ElideLeft);
  painter.setFont(plain);
  write(qt(state.tasks()[call.task].label), {}, Qt::ElideRight);
  write(qt(printable(call.module)), shape_string(call.shape), Qt::ElideLeft);
  painter.setOpacity(1);
}

void GraphPainter::paint_graph(const QRectF& exposed) const {
  for (const GraphLayout::Frame& frame : layout.frames) {
    if (exposed.intersects(frame.rect)) paint_frame(frame);
  }
  for (const auto& [from, to] : layout.arrows) {
    if (exposed.intersects(layout.boxes[from].rect | layout.boxes[to].rect))
      paint_arrow(layout.boxes[from], layout.boxes[to]);
  }
  const double slowest = slowest_ms();
  for (const GraphLayout::Box& box : layout.boxes) {
    if (exposed.intersects(box.rect)) paint_box(box, slowest);
  }
}

void GraphPainter::paint_outline() const {
  const double slowest = slowest_ms();
  for (const GraphLayout::Frame& frame : layout.frames)
    painter.fillRect(frame.rect, with_alpha(colour_of(Tone::Faint, palette), 60));
  for (const GraphLayout::Box& box : layout.boxes) {
    painter.fillRect(box.rect,
                     with_alpha(fill_of(box, slowest), matches && !matches->contains(box.call) ? 50 : 255));
  }
}

}  // namespace runnel::ui
