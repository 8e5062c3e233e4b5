#include "ui/widgets/plot.h"

#include <QAction>
#include <QKeyEvent>
#include <QPdfWriter>
#include <QSaveFile>
#include <QToolTip>
#include <QVBoxLayout>
#include <cmath>

#include "ui/models/text.h"
#include "ui/widgets/chart_canvas.h"
#include "ui/widgets/dialogs.h"

namespace runnel::ui {

Plot::Plot(const char* name) : canvas_(new ChartCanvas) {
  setObjectName(name);
  setMinimumSize(240, 150);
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
  connect(addAction(tr("Show everything")), &QAction::triggered, this, &Plot::fit);
  connect(addAction(tr("Export as PNG…")), &QAction::triggered, this, [this] { ask_to_export("png"); });
  connect(addAction(tr("Export as PDF…")), &QAction::triggered, this, [this] { ask_to_export("pdf"); });
  show_chart({});
}

// The canvas zooms and pans by itself.
void Plot::follow_mouse() {
  constexpr double kSteadyHandPixels = 3;
  connect(canvas_, &QCustomPlot::mouseWheel, this, [this] { has_own_view_ = true; });
  connect(canvas_, &QCustomPlot::mouseDoubleClick, this, &Plot::fit);
  connect(canvas_, &QCustomPlot::mousePress, this, [this](const QMouseEvent* event) {
    pressed_at_ = event->position();
    is_dragging_ = false;
  });
  connect(canvas_, &QCustomPlot::mouseMove, this, [this](const QMouseEvent* event) {
    if (!event->buttons().testFlag(Qt::LeftButton)) return;
    is_dragging_ |= QLineF(pressed_at_, event->position()).length() > kSteadyHandPixels;
    has_own_view_ |= is_dragging_;
  });
  connect(canvas_, &QCustomPlot::mouseRelease, this, [this](const QMouseEvent* event) {
    if (event->button() != Qt::LeftButton || is_dragging_) return;
    if (const std::optional<size_t> id = id_near(event->position())) emit clicked(*id);
  });
}

void Plot::show_chart(Chart next) {
  const auto means_the_same = [](const ChartAxis& a, const ChartAxis& b) {
    return a.label == b.label && a.scale == b.scale;
  };
  const bool keeps_view =
      has_own_view_ && means_the_same(next.x, chart().x) && means_the_same(next.y, chart().y);
  canvas_->set_chart(std::move(next));
  if (!keeps_view) fit();
}

const Chart& Plot::chart() const { return canvas_->chart(); }

void Plot::fit() {
  has_own_view_ = false;
  canvas_->show_everything();
}

QPointF Plot::pixel_of(ChartPoint point) const {
  return {canvas_->xAxis->coordToPixel(point.x), canvas_->yAxis->coordToPixel(point.y)};
}

void Plot::pan(QPointF pixels) {
  for (const auto& [axis, way] :
       {std::pair{canvas_->xAxis, pixels.x()}, std::pair{canvas_->yAxis, pixels.y()}}) {
    const QCPRange range = axis->range();
    axis->setRange(axis->pixelToCoord(axis->coordToPixel(range.lower) - way),
                   axis->pixelToCoord(axis->coordToPixel(range.upper) - way));
  }
  has_own_view_ = true;
  canvas_->replot(QCustomPlot::rpQueuedReplot);
}

void Plot::zoom(double factor) {
  for (QCPAxis* axis : {canvas_->xAxis, canvas_->yAxis}) axis->scaleRange(1 / factor);
  has_own_view_ = true;
  canvas_->replot(QCustomPlot::rpQueuedReplot);
}

std::optional<size_t> Plot::id_near(QPointF pixel) const {
  constexpr double kPickPixels = 12;
  std::optional<size_t> nearest;
  double least = kPickPixels;
  for (const Series& series : chart().series) {
    for (size_t at = 0; at < series.ids.size(); ++at) {
      const double distance = QLineF(pixel_of(series.points[at]), pixel).length();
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

void Plot::keyPressEvent(QKeyEvent* event) {
  constexpr double kPanPixels = 40;
  constexpr double kZoom = 1.25;
  switch (event->key()) {
    case Qt::Key_Home: return fit();
    case Qt::Key_Left: return pan({kPanPixels, 0});
    case Qt::Key_Right: return pan({-kPanPixels, 0});
    case Qt::Key_Up: return pan({0, kPanPixels});
    case Qt::Key_Down: return pan({0, -kPanPixels});
    case Qt::Key_Plus: return zoom(kZoom);
    case Qt::Key_Minus: return zoom(1 / kZoom);
    default: return QWidget::keyPressEvent(event);
  }
}

// The library's own ways to save write over the old file at once, and miss a failure to write a PDF.
bool Plot::save(const QString& path) const {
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
