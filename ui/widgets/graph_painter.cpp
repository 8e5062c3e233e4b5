#include "ui/widgets/graph_painter.h"

#include <QPainterPath>

#include "sessions/charts/accuracy_chart.h"
#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

QString shape_string(const Shape& shape) {
  QStringList sizes;
  for (const Size& size : shape) sizes << qt(to_string(size));
  return sizes.join("×");
}

QString time_string(const std::optional<Timing>& timing) {
  return timing ? qt(timing_text(*timing)) : QObject::tr("no time yet");
}

QPainterPath with_round_corners(const QList<QPointF>& points) {
  constexpr double kRadius = 6;
  const auto near_corner = [](QPointF corner, QPointF neighbour) {
    const QLineF side(corner, neighbour);
    return side.pointAt(std::min(kRadius / side.length(), 0.5));
  };
  QPainterPath path(points.front());
  for (qsizetype at = 1; at + 1 < points.size(); ++at) {
    path.lineTo(near_corner(points[at], points[at - 1]));
    path.quadTo(points[at], near_corner(points[at], points[at + 1]));
  }
  path.lineTo(points.back());
  return path;
}

}  // namespace

QString describe_call(const SessionState& state, const KernelCall& call, const TaskFigures& figures) {
  const Task& task = state.tasks()[call.task];
  QStringList lines{qt(task.label), QObject::tr("Time: %1").arg(time_string(figures.best)),
                    QObject::tr("Task: %1").arg(qt(task.name)),
                    QObject::tr("Calls of that task: %1").arg(task.count)};
  if (!call.shape.empty()) lines << QObject::tr("Result: %1").arg(shape_string(call.shape));
  if (!call.module.empty()) lines << QObject::tr("Module: %1").arg(qt(printable(call.module)));
  if (!call.nodes.empty()) lines << QString() << QObject::tr("The model's nodes in this kernel:");
  for (const std::string& node : call.nodes) lines << qt(printable(node));
  return lines.join('\n');
}

double GraphPainter::slowest_ms() const {
  double slowest = 0;
  for (const TaskFigures& task : figures) slowest = std::max(slowest, task.best ? task.best->ms : 0);
  return slowest;
}

QColor GraphPainter::fill_of(const GraphLayout::Box& box, double slowest) const {
  if (!methods.empty()) return colour_of(tone_of_arithmetic(methods[calls[box.call].task]), palette);
  const std::optional<Timing>& best = figures[calls[box.call].task].best;
  return best && slowest > 0 ? heat_colour(best->ms / slowest) : palette.window().color();
}

void GraphPainter::paint_frame(const GraphLayout::Frame& frame) const {
  const RepeatedBlock& block = blocks[frame.block];
  std::optional<Timing> total = Timing{.is_predicted = state.header().predict_only};
  for (size_t call = block.first; call < block.end() && total; ++call) {
    if (const std::optional<Timing>& best = figures[calls[call].task].best)
      total->ms += best->ms;
    else
      total.reset();
  }
  const QString modules = qt(block_modules(calls, block));
  const QString title = QString("%1 %2 times, %3 in all%4")
                            .arg(frame.is_folded ? "▸" : "▾", QString::number(block.times),
                                 time_string(total), modules.isEmpty() ? "" : ": " + modules);
  painter.setPen(QPen(colour_of(Tone::Faint, palette), 1, Qt::DashLine));
  painter.setBrush(palette.alternateBase());
  painter.drawRoundedRect(frame.rect, 8, 8);
  const QRectF words = frame.rect.adjusted(8, 3, -8, 0);
  painter.setPen(palette.text().color());
  painter.drawText(words,
                   painter.fontMetrics().elidedText(title, Qt::ElideMiddle, static_cast<int>(words.width())));
}

void GraphPainter::paint_arrow(const GraphLayout::Arrow& arrow) const {
  constexpr double kHeadLength = 7, kHeadDegrees = 24;
  const size_t chosen = layout.box_of_call[selected];
  const bool is_chosen = arrow.from == chosen || arrow.to == chosen;
  const bool passes_rows = arrow.path.size() > 2;
  const QColor colour = colour_of(is_chosen ? Tone::Orange : passes_rows ? Tone::Blue : Tone::Faint, palette);
  painter.strokePath(with_round_corners(arrow.path),
                     QPen(colour, is_chosen ? 2 : 1.3, arrow.goes_back ? Qt::DashLine : Qt::SolidLine));

  const QPointF tip = arrow.path.back();
  const double backwards = QLineF(tip, arrow.path[arrow.path.size() - 2]).angle();
  const auto barb = [&](double turn) { return tip + QLineF::fromPolar(kHeadLength, backwards + turn).p2(); };
  painter.setPen(Qt::NoPen);
  painter.setBrush(colour);
  painter.drawPolygon(QPolygonF{tip, barb(kHeadDegrees), barb(-kHeadDegrees)});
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
  write(qt(call_name(state.header(), call)), time_string(figures[call.task].best), Qt::ElideLeft);
  painter.setFont(plain);
  write(qt(state.tasks()[call.task].label), methods.empty() ? QString() : qt(methods[call.task]),
        Qt::ElideRight);
  write(qt(printable(call.module)), shape_string(call.shape), Qt::ElideLeft);
  painter.setOpacity(1);
}

void GraphPainter::paint_graph(const QRectF& exposed) const {
  for (const GraphLayout::Frame& frame : layout.frames) {
    if (exposed.intersects(frame.rect)) paint_frame(frame);
  }
  for (const GraphLayout::Arrow& arrow : layout.arrows) {
    if (exposed.intersects(arrow.bounds() + QMarginsF(4, 4, 4, 4))) paint_arrow(arrow);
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
