#include "ui/widgets/plot.h"

#include <QAction>
#include <QKeyEvent>
#include <QMenu>
#include <QPdfWriter>
#include <QSaveFile>
#include <QToolButton>
#include <QToolTip>
#include <QVBoxLayout>
#include <algorithm>
#include <cmath>
#include <map>

#include "sessions/charts/chart_edits.h"
#include "ui/models/text.h"
#include "ui/widgets/chart_canvas.h"
#include "ui/widgets/chart_cursor.h"
#include "ui/widgets/dialogs.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

Plot::Plot(const char* name) : canvas_(new ChartCanvas), cursor_(std::make_unique<ChartCursor>(*canvas_)) {
  setObjectName(name);
  setMinimumSize(200, 110);
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
  setFocusPolicy(Qt::StrongFocus);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->addWidget(canvas_);
  // The focus, and the call for a menu, pass on to this widget.
  canvas_->setFocusPolicy(Qt::NoFocus);
  canvas_->setAttribute(Qt::WA_NoMousePropagation, false);
  follow_mouse();
  setContextMenuPolicy(Qt::ActionsContextMenu);
  add_commands();
  add_corner();
  show_chart({});
}

Plot::~Plot() = default;

// A shortcut would be ambiguous between plots, or need an active window, so `keyPressEvent` looks the keys
// up.
QAction* Plot::add_command(const QString& text, QKeyCombination keys, const std::function<void()>& command) {
  QAction* action = addAction(text + "\t" + QKeySequence(keys).toString(QKeySequence::NativeText));
  action->setData(keys.toCombined());
  connect(action, &QAction::triggered, this, command);
  return action;
}

void Plot::add_commands() {
  constexpr double kZoom = 1.25;
  const auto add_separator = [this] { addAction(QString())->setSeparator(true); };
  add_command(tr("Show everything"), Qt::Key_Home, [this] { fit(); });
  add_command(tr("Zoom in"), Qt::Key_Plus, [this] { zoom(Qt::Horizontal | Qt::Vertical, kZoom); });
  add_command(tr("Zoom out"), Qt::Key_Minus, [this] { zoom(Qt::Horizontal | Qt::Vertical, 1 / kZoom); });
  add_command(tr("Zoom in across (Ctrl+wheel)"), Qt::Key_X, [this] { zoom(Qt::Horizontal, kZoom); });
  add_command(tr("Zoom out across"), Qt::SHIFT | Qt::Key_X, [this] { zoom(Qt::Horizontal, 1 / kZoom); });
  add_command(tr("Zoom in upwards (Shift+wheel)"), Qt::Key_Y, [this] { zoom(Qt::Vertical, kZoom); });
  add_command(tr("Zoom out upwards"), Qt::SHIFT | Qt::Key_Y, [this] { zoom(Qt::Vertical, 1 / kZoom); });
  add_separator();
  sides_[1].action = add_command(tr("Logarithmic upwards"), Qt::Key_L, [this] { toggle_scale(sides_[1]); });
  sides_[0].action =
      add_command(tr("Logarithmic across"), Qt::SHIFT | Qt::Key_L, [this] { toggle_scale(sides_[0]); });
  for (const Side& side : sides_) side.action->setCheckable(true);
  add_separator();
  add_command(tr("Cursor to the next point"), Qt::Key_N, [this] { step_cursor(1); });
  add_command(tr("Cursor to the point before"), Qt::Key_P, [this] { step_cursor(-1); });
  add_command(tr("Start or end a box at the cursor (Shift+drag)"), Qt::Key_B, [this] {
    if (cursor_->has_box()) return finish_box(!brushes_);
    cursor_->start_box(cursor_pixel());
    move_cursor(cursor_pixel());
  });
  for (const QString& hint : {tr("Move the cursor\tShift+arrows"), tr("Click at the cursor\tSpace"),
                              tr("Hide or show an entry of the legend\t1 to 9")})
    addAction(hint)->setEnabled(false);
  add_separator();
  connect(addAction(tr("Export as PNG…")), &QAction::triggered, this, [this] { ask_to_export("png"); });
  connect(addAction(tr("Export as PDF…")), &QAction::triggered, this, [this] { ask_to_export("pdf"); });
}

void Plot::add_corner() {
  auto* logarithm = named<QToolButton>("plot_logarithm");
  sides_[1].action->setIconText(tr("log"));
  sides_[1].action->setToolTip(tr("Makes the vertical axis logarithmic, or even. L"));
  logarithm->setDefaultAction(sides_[1].action);
  auto* more = with_tip(named<QToolButton>("plot_menu"), tr("All that the plot can do, with its keys."));
  more->setText("…");
  connect(more, &QToolButton::clicked, this, [this, more] {
    QMenu::exec(actions(), more->mapToGlobal(more->rect().bottomLeft()), nullptr, this);
  });
  for (QToolButton* tool : {logarithm, more}) {
    tool->setAutoRaise(true);
    tool->setFocusPolicy(Qt::NoFocus);
  }
  corner_ = row({logarithm, more});
  corner_->layout()->setSpacing(0);
  corner_->setParent(this);
  corner_->setFixedSize(ChartCanvas::kCornerPixels, corner_->sizeHint().height());
  corner_->hide();
}

// The canvas zooms and pans by itself, also along one axis whose ticks are under the pointer.
void Plot::follow_mouse() {
  connect(canvas_, &QCustomPlot::mouseWheel, this, [this](const QWheelEvent* event) {
    Qt::Orientations sides = Qt::Horizontal | Qt::Vertical;
    if (event->modifiers() == Qt::ControlModifier) sides = Qt::Horizontal;
    if (event->modifiers() == Qt::ShiftModifier) sides = Qt::Vertical;
    canvas_->axisRect()->setRangeZoom(sides);
    has_own_view_ = true;
    cursor_->hide();
  });
  connect(canvas_, &QCustomPlot::mouseDoubleClick, this, [this](const QMouseEvent* event) {
    if (!canvas_->legend_entry_at(event->pos()) && !open_at(event->position())) fit();
  });
  connect(canvas_, &QCustomPlot::mousePress, this, &Plot::on_press);
  connect(canvas_, &QCustomPlot::mouseMove, this, &Plot::on_move);
  connect(canvas_, &QCustomPlot::mouseRelease, this, &Plot::on_release);
}

void Plot::on_press(const QMouseEvent* event) {
  pressed_at_ = event->position();
  is_dragging_ = false;
  box_zooms_ = event->modifiers().testFlag(Qt::ShiftModifier);
  const bool draws_box = event->button() == Qt::LeftButton && (box_zooms_ || brushes_);
  canvas_->setInteraction(QCP::iRangeDrag, !draws_box);
  cursor_->hide();
  if (draws_box) cursor_->start_box(pressed_at_);
}

void Plot::on_move(const QMouseEvent* event) {
  constexpr double kSteadyHandPixels = 3;
  const bool is_held = event->buttons().testFlag(Qt::LeftButton);
  is_dragging_ |= is_held && QLineF(pressed_at_, event->position()).length() > kSteadyHandPixels;
  const bool pans = is_held && !cursor_->has_box();
  has_own_view_ |= pans && is_dragging_;
  const bool is_inside = canvas_->axisRect()->rect().contains(event->pos());
  if (cursor_->has_box() || (is_inside && !pans)) return move_cursor(event->position());
  cursor_->hide();
}

void Plot::on_release(const QMouseEvent* event) {
  if (event->button() != Qt::LeftButton) return;
  if (is_dragging_ && cursor_->has_box()) return finish_box(box_zooms_);
  cursor_->hide();
  if (!is_dragging_) click_at(event->position());
}

void Plot::click_at(QPointF pixel) {
  if (const std::optional<int> entry = canvas_->legend_entry_at(pixel.toPoint()))
    return canvas_->toggle_legend_entry(*entry);
  if (const std::optional<size_t> id = canvas_->id_near(pixel)) {
    emit clicked(*id);
    return;
  }
  const double name = std::round(canvas_->point_at(pixel).x);
  if (name >= 0 && name < static_cast<double>(chart().x.names.size()))
    emit name_clicked(static_cast<size_t>(name));
}

bool Plot::open_at(QPointF pixel) {
  const std::optional<size_t> id = canvas_->id_near(pixel);
  if (!id) return false;
  emit clicked(*id);
  emit opened(*id);
  return true;
}

void Plot::show_chart(Chart next) {
  sides_[0].given = next.x;
  sides_[1].given = next.y;
  for (const Side& side : sides_) {
    side.action->setEnabled(can_switch_scale(next, side.coordinate));
    const bool switches = side.is_switched && side.action->isEnabled();
    if (switches) switch_scale(next, side.coordinate);
    side.action->setChecked(side.given.is_logarithmic() != switches);
  }
  const auto means_the_same = [](const ChartAxis& a, const ChartAxis& b) {
    return a.label == b.label && a.scale == b.scale;
  };
  const bool keeps_view =
      has_own_view_ && means_the_same(next.x, chart().x) && means_the_same(next.y, chart().y);
  canvas_->set_chart(std::move(next));
  if (!keeps_view) fit();
  if (cursor_->pixel()) move_cursor(cursor_pixel());
}

void Plot::toggle_scale(Side& side) {
  side.is_switched = !side.is_switched;
  Chart given = chart();
  given.x = sides_[0].given;
  given.y = sides_[1].given;
  show_chart(std::move(given));
}

const Chart& Plot::chart() const { return canvas_->chart(); }

void Plot::fit() {
  has_own_view_ = false;
  canvas_->show_everything();
}

QPointF Plot::pixel_of(ChartPoint point) const { return canvas_->pixel_of(point); }

QPointF Plot::cursor_pixel() const { return cursor_->pixel().value_or(canvas_->axisRect()->center()); }

void Plot::move_cursor(QPointF pixel) {
  if (!chart().note.empty()) return;
  const QRectF area = canvas_->axisRect()->rect();
  pixel = {std::min(std::max(pixel.x(), area.left()), area.right()),
           std::min(std::max(pixel.y(), area.top()), area.bottom())};
  QString readout = qt(readout_text(chart(), canvas_->point_at(pixel)));
  if (const std::optional<size_t> id = describer_ ? canvas_->id_near(pixel) : std::nullopt)
    readout += "\n" + describer_(*id).section('\n', 0, 0);
  cursor_->move_to(pixel, readout);
}

/// Among the points in view that can be clicked, or else all of them, from left to right.
void Plot::step_cursor(int way) {
  const auto order_of = [way](QPointF pixel) { return std::pair(way * pixel.x(), way * pixel.y()); };
  const bool has_ids =
      std::ranges::any_of(chart().series, [](const Series& each) { return !each.ids.empty(); });
  const QRectF area = canvas_->axisRect()->rect();
  std::optional<QPointF> next;
  for (const Series& series : chart().series) {
    if (canvas_->is_hidden(series) || (has_ids && series.ids.empty())) continue;
    for (const ChartPoint& point : series.points) {
      const QPointF pixel = pixel_of(point);
      if (std::isnan(pixel.x() + pixel.y()) || !area.contains(pixel)) continue;
      const bool is_ahead = !cursor_->pixel() || order_of(pixel) > order_of(*cursor_->pixel());
      if (is_ahead && (!next || order_of(pixel) < order_of(*next))) next = pixel;
    }
  }
  if (next) move_cursor(*next);
}

/// A flat or a narrow box zooms along its long side only.
void Plot::finish_box(bool zooms) {
  constexpr double kLeastSidePixels = 8;
  const QRectF box = cursor_->take_box();
  const ChartPoint low = canvas_->point_at(box.bottomLeft()), high = canvas_->point_at(box.topRight());
  if (!zooms) {
    emit brushed({low.x, high.x}, {low.y, high.y});
    return;
  }
  if (box.width() >= kLeastSidePixels) canvas_->xAxis->setRange(low.x, high.x);
  if (box.height() >= kLeastSidePixels) canvas_->yAxis->setRange(low.y, high.y);
  keep_view();
}

void Plot::pan(QPointF pixels) {
  for (const auto& [axis, way] :
       {std::pair{canvas_->xAxis, pixels.x()}, std::pair{canvas_->yAxis, pixels.y()}}) {
    const QCPRange range = axis->range();
    axis->setRange(axis->pixelToCoord(axis->coordToPixel(range.lower) - way),
                   axis->pixelToCoord(axis->coordToPixel(range.upper) - way));
  }
  keep_view();
}

void Plot::zoom(Qt::Orientations sides, double factor) {
  const ChartPoint centre = canvas_->point_at(cursor_pixel());
  if (sides.testFlag(Qt::Horizontal)) canvas_->xAxis->scaleRange(1 / factor, centre.x);
  if (sides.testFlag(Qt::Vertical)) canvas_->yAxis->scaleRange(1 / factor, centre.y);
  keep_view();
}

void Plot::keep_view() {
  has_own_view_ = true;
  canvas_->replot(QCustomPlot::rpQueuedReplot);
  if (cursor_->pixel()) move_cursor(cursor_pixel());
}

bool Plot::event(QEvent* event) {
  switch (event->type()) {
    case QEvent::ToolTip: {
      if (!describer_) break;
      const auto* hover = static_cast<QHelpEvent*>(event);
      const std::optional<size_t> id = canvas_->id_near(hover->pos());
      QToolTip::showText(hover->globalPos(), id ? plain_tip(describer_(*id)) : QString(), this);
      return true;
    }
    case QEvent::Resize: corner_->move(width() - corner_->width(), 0); break;
    case QEvent::Enter:
    case QEvent::FocusIn: corner_->show(); break;
    case QEvent::Leave:
    case QEvent::FocusOut:
      corner_->setVisible(hasFocus() || underMouse());
      cursor_->hide();
      break;
    default: break;
  }
  return QWidget::event(event);
}

void Plot::keyPressEvent(QKeyEvent* event) {
  constexpr double kPanPixels = 40;
  constexpr double kCursorPixels = 8;
  static const std::map<int, QPointF> ways{
      {Qt::Key_Left, {-1, 0}}, {Qt::Key_Right, {1, 0}}, {Qt::Key_Up, {0, -1}}, {Qt::Key_Down, {0, 1}}};
  const int key = event->key();
  if (event->modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier))
    return QWidget::keyPressEvent(event);
  // Some keyboards need Shift for a digit or a sign.
  const bool is_shifted = event->modifiers().testFlag(Qt::ShiftModifier) && key >= Qt::Key_A;
  if (const auto way = ways.find(key); way != ways.end()) {
    if (is_shifted || cursor_->has_box()) return move_cursor(cursor_pixel() + kCursorPixels * way->second);
    return pan(-kPanPixels * way->second);
  }
  if (key >= Qt::Key_1 && key <= Qt::Key_9) return canvas_->toggle_legend_entry(key - Qt::Key_1);
  if (key == Qt::Key_Space) return click_at(cursor_pixel());
  if (key == Qt::Key_Escape && cursor_->pixel()) return cursor_->hide();
  if ((key == Qt::Key_Return || key == Qt::Key_Enter) && open_at(cursor_pixel())) return;
  const QKeyCombination keys(is_shifted ? Qt::ShiftModifier : Qt::NoModifier, static_cast<Qt::Key>(key));
  for (QAction* action : actions()) {
    if (action->data() == keys.toCombined()) return action->trigger();
  }
  QWidget::keyPressEvent(event);
}

// The library's own ways to save write over the old file at once, and miss a failure to write a PDF.
bool Plot::save(const QString& path) {
  cursor_->hide();
  QSaveFile file(path);
  if (!file.open(QFile::WriteOnly)) return false;
  if (path.endsWith(".pdf", Qt::CaseInsensitive)) {
    QPdfWriter pdf(&file);
    pdf.setResolution(logicalDpiX());
    pdf.setPageSize(QPageSize(QSizeF(size()) / logicalDpiX(), QPageSize::Inch, {}, QPageSize::ExactMatch));
    pdf.setPageMargins({});
    QCPPainter painter(&pdf);
    painter.setMode(QCPPainter::pmVectorized);
    painter.setMode(QCPPainter::pmNonCosmetic);
    canvas_->toPainter(&painter);
  } else {
    constexpr int kDensity = 2;
    if (!canvas_->toPixmap(0, 0, kDensity).save(&file, "png")) return false;
  }
  return file.commit();
}

void Plot::ask_to_export(const QString& suffix) {
  ask_to_save(this, tr("Export the plot"), objectName() + "." + suffix, [this](const QString& path) {
    if (!save(path)) show_error(this, tr("Cannot export the plot"), tr("'%1' cannot be written.").arg(path));
  });
}

}  // namespace runnel::ui
