#include "ui/widgets/graph_view.h"

#include <QHelpEvent>
#include <QScrollBar>
#include <QToolTip>
#include <cmath>

#include "ui/models/text.h"
#include "ui/widgets/graph_painter.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {

constexpr int kMapWidth = 44;
constexpr double kMinScale = 0.1, kMaxScale = 3;
constexpr double kZoomStep = 1.2;

GraphView::GraphView() {
  setObjectName("graph");
  for (QScrollBar* bar : {horizontalScrollBar(), verticalScrollBar()})
    bar->setSingleStep(2 * fontMetrics().height());
}

void GraphView::set_session(const SessionState& state) {
  methods_.clear();
  state_ = &state;
  figures_.assign(state.tasks().size(), {});
  calls_ = calls_in(state.header());
  blocks_ = repeated_blocks(calls_);
  unfolded_.clear();
  matches_.reset();
  selected_ = 0;
  lay_out_again();
  fit_width();
}

void GraphView::set_figures(std::vector<TaskFigures> figures) {
  figures_ = std::move(figures);
  viewport()->update();
}

QString GraphView::description_of(size_t call) const {
  return describe_call(*state_, calls_[call], figures_[calls_[call].task]);
}

void GraphView::colour_by_methods(std::vector<std::string> methods) {
  methods_ = std::move(methods);
  viewport()->update();
}

void GraphView::set_folded(bool folded) {
  unfolded_.clear();
  for (size_t block = 0; !folded && block < blocks_.size(); ++block) unfolded_.insert(block);
  lay_out_again();
  centre_on(layout_.boxes[layout_.box_of_call[selected_]].rect.center());
}

void GraphView::set_matches(std::optional<std::set<size_t>> calls) {
  matches_ = std::move(calls);
  viewport()->update();
}

void GraphView::select(size_t call) {
  selected_ = call;
  viewport()->update();
}

void GraphView::reveal(size_t call) {
  for (size_t b = 0; b < blocks_.size(); ++b) {
    if (call >= blocks_[b].first + blocks_[b].length && call < blocks_[b].end() && unfolded_.insert(b).second)
      lay_out_again();
  }
  const QRectF box = layout_.boxes[layout_.box_of_call[call]].rect;
  if (!graph_area().contains(to_view().mapRect(box))) centre_on(box.center());
}

void GraphView::lay_out_again() {
  layout_ = lay_out(calls_, blocks_, unfolded_, fontMetrics().height());
  fit_scroll_bars();
}

void GraphView::zoom_by(double factor) {
  const QPointF centre = to_view().inverted().map(graph_area().center());
  fits_width_ = false;
  scale_ = std::clamp(scale_ * factor, kMinScale, kMaxScale);
  fit_scroll_bars();
  centre_on(centre);
}

void GraphView::fit_width() {
  zoom_by(std::min(graph_area().width() / layout_.bounds.width(), 1.0) / scale_);
  fits_width_ = true;
}

QRectF GraphView::graph_area() const { return QRectF(viewport()->rect()).adjusted(0, 0, -kMapWidth, 0); }
QRectF GraphView::map_area() const {
  return {graph_area().topRight(), QSizeF(kMapWidth, viewport()->height())};
}

void GraphView::fit_scroll_bars() {
  const QSizeF beyond = layout_.bounds.size() * scale_ - graph_area().size();
  horizontalScrollBar()->setRange(0, static_cast<int>(std::max(beyond.width(), 0.0)));
  verticalScrollBar()->setRange(0, static_cast<int>(std::max(beyond.height(), 0.0)));
  horizontalScrollBar()->setPageStep(viewport()->width());
  verticalScrollBar()->setPageStep(viewport()->height());
  viewport()->update();
}

QTransform GraphView::to_view() const {
  const double spare = std::max(graph_area().width() - layout_.bounds.width() * scale_, 0.0);
  return QTransform::fromTranslate(spare / 2 - horizontalScrollBar()->value(), -verticalScrollBar()->value())
      .scale(scale_, scale_)
      .translate(-layout_.bounds.left(), -layout_.bounds.top());
}

// A model is far taller than wide, so the map squeezes it.
QTransform GraphView::to_map() const {
  const QRectF map = map_area().adjusted(4, 4, -4, -4);
  const double across = map.width() / layout_.bounds.width();
  return QTransform::fromTranslate(map.left(), map.top())
      .scale(across, std::min(map.height() / layout_.bounds.height(), 2 * across))
      .translate(-layout_.bounds.left(), -layout_.bounds.top());
}

void GraphView::centre_on(QPointF point) {
  const QPoint corner = ((point - layout_.bounds.topLeft()) * scale_ - graph_area().center()).toPoint();
  horizontalScrollBar()->setValue(corner.x());
  verticalScrollBar()->setValue(corner.y());
}

const GraphLayout::Box* GraphView::box_at(QPointF pixel) const {
  const QPointF point = to_view().inverted().map(pixel);
  const auto found = std::ranges::find_if(
      layout_.boxes, [&](const GraphLayout::Box& box) { return box.rect.contains(point); });
  return found == layout_.boxes.end() || !graph_area().contains(pixel) ? nullptr : &*found;
}

void GraphView::paintEvent(QPaintEvent* /*event*/) {
  if (calls_.empty()) return;
  QPainter painter(viewport());
  painter.setRenderHint(QPainter::Antialiasing);
  const GraphPainter graph{painter, palette(), *state_,   figures_, calls_,
                           blocks_, layout_,   selected_, matches_, methods_};
  const QRectF exposed = to_view().inverted().mapRect(graph_area());
  painter.setTransform(to_view());
  graph.paint_graph(exposed);
  painter.resetTransform();
  painter.fillRect(map_area(), palette().window());
  painter.setTransform(to_map());
  graph.paint_outline();
  painter.resetTransform();
  painter.setPen(QPen(palette().text().color(), 1.5));
  painter.setBrush(with_alpha(colour_of(Tone::Blue, palette()), 30));
  painter.drawRect(to_map().mapRect(exposed & layout_.bounds));
}

bool GraphView::viewportEvent(QEvent* event) {
  if (event->type() != QEvent::ToolTip || calls_.empty()) return QAbstractScrollArea::viewportEvent(event);
  const auto* hover = static_cast<QHelpEvent*>(event);
  const GraphLayout::Box* box = box_at(hover->pos());
  const QString other = map_area().contains(hover->pos())
                            ? tr("The whole graph. A click or a drag moves the view.")
                            : QString();
  QToolTip::showText(hover->globalPos(), box != nullptr ? plain_tip(description_of(box->call)) : other, this);
  return true;
}

void GraphView::resizeEvent(QResizeEvent* /*event*/) {
  fit_scroll_bars();
  if (fits_width_ && !calls_.empty()) fit_width();
}

void GraphView::mousePressEvent(QMouseEvent* event) {
  dragged_from_ = event->position();
  drags_map_ = map_area().contains(dragged_from_);
  if (drags_map_) return mouseMoveEvent(event);
  if (const GraphLayout::Box* box = box_at(dragged_from_)) {
    emit call_clicked(box->call);
    return;
  }
  const QPointF point = to_view().inverted().map(dragged_from_);
  const auto frame = std::ranges::find_if(layout_.frames, [&](const GraphLayout::Frame& each) {
    return each.rect.contains(point) && point.y() < each.rect.top() + 2 * fontMetrics().height();
  });
  if (frame == layout_.frames.end()) return;
  if (unfolded_.erase(frame->block) == 0) unfolded_.insert(frame->block);
  lay_out_again();
}

void GraphView::mouseMoveEvent(QMouseEvent* event) {
  const QPointF moved = event->position() - std::exchange(dragged_from_, event->position());
  centre_on(drags_map_ ? to_map().inverted().map(event->position())
                       : layout_.bounds.topLeft() +
                             (QPointF(horizontalScrollBar()->value(), verticalScrollBar()->value()) +
                              graph_area().center() - moved) /
                                 scale_);
}

void GraphView::mouseDoubleClickEvent(QMouseEvent* event) {
  if (box_at(event->position()) != nullptr) emit call_activated();
}

void GraphView::wheelEvent(QWheelEvent* event) {
  if (!event->modifiers().testFlag(Qt::ControlModifier)) return QAbstractScrollArea::wheelEvent(event);
  zoom_by(std::pow(kZoomStep, event->angleDelta().y() / 120.0));
}

void GraphView::step_selection(int boxes) {
  const auto next = static_cast<ptrdiff_t>(layout_.box_of_call[selected_]) + boxes;
  if (next >= 0 && next < std::ssize(layout_.boxes))
    emit call_clicked(layout_.boxes[static_cast<size_t>(next)].call);
}

void GraphView::keyPressEvent(QKeyEvent* event) {
  switch (event->key()) {
    case Qt::Key_Plus: return zoom_by(kZoomStep);
    case Qt::Key_Minus: return zoom_by(1 / kZoomStep);
    case Qt::Key_Home: return fit_width();
    case Qt::Key_Up: return step_selection(-1);
    case Qt::Key_Down: return step_selection(1);
    case Qt::Key_Return:
    case Qt::Key_Enter: emit call_activated(); return;
    default: QAbstractScrollArea::keyPressEvent(event);
  }
}

}  // namespace runnel::ui
