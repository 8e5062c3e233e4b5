#include "ui/widgets/plot.h"

#include <QAction>
#include <QKeyEvent>
#include <QPdfWriter>
#include <QSaveFile>
#include <QToolTip>
#include <cmath>

#include "ui/models/text.h"
#include "ui/widgets/dialogs.h"

namespace runnel::ui {

Plot::Plot(const char* name) {
  setObjectName(name);
  setMinimumSize(240, 150);
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
  setFocusPolicy(Qt::StrongFocus);
  setAttribute(Qt::WA_OpaquePaintEvent);
  setContextMenuPolicy(Qt::ActionsContextMenu);
  connect(addAction(tr("Show everything")), &QAction::triggered, this, &Plot::fit);
  connect(addAction(tr("Export as PNG…")), &QAction::triggered, this, [this] { ask_to_export("png"); });
  connect(addAction(tr("Export as PDF…")), &QAction::triggered, this, [this] { ask_to_export("pdf"); });
}

void Plot::show_chart(Chart chart) {
  if (chart.x.label != chart_.x.label || chart.y.label != chart_.y.label || chart.x.scale != chart_.x.scale ||
      chart.y.scale != chart_.y.scale)
    view_.reset();
  chart_ = std::move(chart);
  update();
}

void Plot::fit() {
  view_.reset();
  update();
}

ChartPainter Plot::layout_now() const {
  const auto [across, up] = view_.value_or(std::pair(chart_.x.range, chart_.y.range));
  return {chart_, across, up, *this};
}

QPointF Plot::pixel_of(QPointF point) const { return layout_now().pixel_of(point); }

void Plot::pan(QPointF pixels) {
  const ChartPainter now = layout_now();
  view_.emplace(now.x().moved(pixels.x()), now.y().moved(pixels.y()));
  update();
}

void Plot::zoom(double factor, QPointF around) {
  const ChartPainter now = layout_now();
  view_.emplace(now.x().zoomed(factor, around.x()), now.y().zoomed(factor, around.y()));
  update();
}

std::optional<size_t> Plot::id_near(QPointF pixel) const {
  constexpr double kPickPixels = 12;
  const ChartPainter now = layout_now();
  std::optional<size_t> nearest;
  double least = kPickPixels;
  for (const Series& series : chart_.series) {
    for (size_t at = 0; at < series.ids.size(); ++at) {
      const double distance = QLineF(now.pixel_of(series.points[at]), pixel).length();
      if (std::isnan(distance) || distance > least) continue;
      least = distance;
      nearest = series.ids[at];
    }
  }
  return nearest;
}

bool Plot::event(QEvent* event) {
  if (event->type() != QEvent::ToolTip || !describer_) return QWidget::event(event);
  const auto* hover = static_cast<QHelpEvent*>(event);
  const std::optional<size_t> id = id_near(hover->pos());
  QToolTip::showText(hover->globalPos(), id ? plain_tip(describer_(*id)) : QString(), this);
  return true;
}

void Plot::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  layout_now().paint(painter);
}

void Plot::keyPressEvent(QKeyEvent* event) {
  constexpr double kPanPixels = 40;
  constexpr double kZoom = 1.25;
  switch (event->key()) {
    case Qt::Key_Home: return fit();
    case Qt::Key_Left: return pan({kPanPixels, 0});
    case Qt::Key_Right: return pan({-kPanPixels, 0});
    case Qt::Key_Up: return pan({0, kPanPixels});
    case Qt::Key_Down: return pan({0, -kPanPixels});
    case Qt::Key_Plus: return zoom(kZoom, rect().center());
    case Qt::Key_Minus: return zoom(1 / kZoom, rect().center());
    default: return QWidget::keyPressEvent(event);
  }
}

void Plot::wheelEvent(QWheelEvent* event) {
  constexpr double kZoomOfANotch = 1.2;
  zoom(std::pow(kZoomOfANotch, 1.0 * event->angleDelta().y() / int{QWheelEvent::DefaultDeltasPerStep}),
       event->position());
}

void Plot::mousePressEvent(QMouseEvent* event) {
  dragged_to_ = event->position();
  is_dragging_ = false;
}

void Plot::mouseMoveEvent(QMouseEvent* event) {
  constexpr double kSteadyHandPixels = 3;
  if (!event->buttons().testFlag(Qt::LeftButton)) return;
  is_dragging_ |= QLineF(dragged_to_, event->position()).length() > kSteadyHandPixels;
  if (is_dragging_) pan(event->position() - std::exchange(dragged_to_, event->position()));
}

void Plot::mouseReleaseEvent(QMouseEvent* event) {
  if (event->button() != Qt::LeftButton || is_dragging_) return;
  if (const std::optional<size_t> id = id_near(event->position())) emit clicked(*id);
}

bool Plot::save(const QString& path) const {
  const auto paint_on = [this](QPaintDevice& device) {
    QPainter painter(&device);
    layout_now().paint(painter);
  };
  QSaveFile file(path);
  if (!file.open(QFile::WriteOnly)) return false;
  if (path.endsWith(".pdf", Qt::CaseInsensitive)) {
    QPdfWriter pdf(&file);
    pdf.setResolution(logicalDpiX());
    pdf.setPageSize(QPageSize(QSizeF(size()) / logicalDpiX(), QPageSize::Inch, {}, QPageSize::ExactMatch));
    pdf.setPageMargins({});
    paint_on(pdf);
  } else {
    constexpr int kDensity = 2;
    QPixmap picture(kDensity * size());
    picture.setDevicePixelRatio(kDensity);
    paint_on(picture);
    if (!picture.save(&file, "png")) return false;
  }
  return file.commit();
}

void Plot::ask_to_export(const QString& suffix) {
  ask_to_save(this, tr("Export the plot"), objectName() + "." + suffix, [this](const QString& path) {
    if (!save(path)) show_error(this, tr("Cannot export the plot"), tr("'%1' cannot be written.").arg(path));
  });
}

}  // namespace runnel::ui
