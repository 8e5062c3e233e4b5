#include "ui/widgets/plot.h"

#include <qcustomplot.h>

#include <QToolTip>
#include <QVBoxLayout>

#include "ui/models/text.h"
#include "ui/widgets/dialogs.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

using Style = Series::Style;
using Scale = ChartAxis::Scale;

constexpr double kPickPixels = 12;
constexpr int kLegendItemPixels = 125;
/// Beyond this, dots that would cover each other are left out, and edges are not smoothed.
constexpr size_t kMaxExactPoints = 3000;

QCPScatterStyle scatter_for(Style style, const QColor& colour) {
  const QColor fill = with_alpha(colour, 190);
  switch (style) {
    case Style::Circles: return {QCPScatterStyle::ssCircle, QPen(with_alpha(colour, 0)), fill, 6};
    case Style::Squares: return {QCPScatterStyle::ssSquare, colour, fill, 6};
    case Style::Diamonds: return {QCPScatterStyle::ssDiamond, colour, fill, 8};
    case Style::Triangles: return {QCPScatterStyle::ssTriangle, colour, 7};
    case Style::Crosses: return {QCPScatterStyle::ssCross, QPen(colour, 1.5), Qt::NoBrush, 7};
    case Style::Specks: return {QCPScatterStyle::ssCross, colour, 4};
    case Style::Rings: return {QCPScatterStyle::ssCircle, QPen(colour, 1.3), Qt::NoBrush, 9};
    case Style::Selection: return {QCPScatterStyle::ssCircle, QPen(colour, 2), Qt::NoBrush, 16};
    default: return {};
  }
}

void draw_series(QCustomPlot& canvas, const Series& series, const QColor& colour) {
  QVector<double> xs;
  QVector<double> ys;
  for (const QPointF& point : series.points) {
    xs.append(point.x());
    ys.append(point.y());
  }
  QCPAbstractPlottable* drawn = nullptr;
  if (series.style == Style::Path) {
    auto* curve = new QCPCurve(canvas.xAxis, canvas.yAxis);
    curve->setData(xs, ys);
    drawn = curve;
  } else {
    QCPGraph* graph = canvas.addGraph();
    graph->setData(xs, ys, std::ranges::is_sorted(xs));
    const bool is_line = series.style == Style::Line || series.style == Style::Dashes;
    graph->setLineStyle(series.style == Style::Steps ? QCPGraph::lsStepLeft
                        : is_line                    ? QCPGraph::lsLine
                                                     : QCPGraph::lsNone);
    graph->setScatterStyle(scatter_for(series.style, colour));
    graph->setAdaptiveSampling(series.points.size() > kMaxExactPoints);
    graph->setAntialiasedScatters(series.points.size() <= kMaxExactPoints);
    drawn = graph;
  }
  const bool thick = series.style == Style::Line || series.style == Style::Steps;
  drawn->setPen(QPen(colour, thick ? 2 : 1, series.style == Style::Dashes ? Qt::DashLine : Qt::SolidLine));
  drawn->setName(series.name);
  if (!series.name.isEmpty()) drawn->addToLegend();
}

void set_scale(QCPAxis& axis, Scale scale) {
  const bool by_ratio = scale == Scale::Decades || scale == Scale::Doublings;
  axis.setScaleType(by_ratio ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
  if (by_ratio) {
    const auto powers = QSharedPointer<QCPAxisTickerLog>::create();
    powers->setLogBase(scale == Scale::Doublings ? 2 : 10);
    powers->setTickCount(scale == Scale::Doublings ? 10 : 3);
    axis.setTicker(powers);
  } else if (scale == Scale::Whole) {
    const auto whole = QSharedPointer<QCPAxisTickerFixed>::create();
    whole->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
    axis.setTicker(whole);
  } else {
    axis.setTicker(QSharedPointer<QCPAxisTicker>::create());
  }
  axis.setNumberFormat("g");
}

void restyle_axis(QCPAxis& axis, const QPalette& palette) {
  const QColor faint = colour_of(Tone::Faint, palette);
  axis.setBasePen(faint);
  axis.setTickPen(faint);
  axis.setSubTicks(false);
  axis.setTickLabelColor(palette.text().color());
  axis.setLabelColor(palette.text().color());
  axis.grid()->setPen(with_alpha(faint, 50));
  axis.grid()->setZeroLinePen(Qt::NoPen);
}

}  // namespace

Plot::Plot(const char* name) : canvas_(new QCustomPlot) {
  setObjectName(name);
  setMinimumSize(240, 150);
  setFocusPolicy(Qt::StrongFocus);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->addWidget(canvas_);
  canvas_->setFocusProxy(this);
  canvas_->setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
  canvas_->setAutoAddPlottableToLegend(false);

  // The legend goes in a row of its own, where it hides no dot.
  canvas_->legend->setVisible(true);
  canvas_->legend->setMargins({50, 6, 10, 0});
  canvas_->legend->setIconSize(20, 14);
  canvas_->plotLayout()->insertRow(0);
  canvas_->plotLayout()->addElement(0, 0, canvas_->legend);
  canvas_->plotLayout()->setRowStretchFactor(0, 0.001);
  canvas_->plotLayout()->setRowSpacing(0);

  setContextMenuPolicy(Qt::ActionsContextMenu);
  connect(addAction(tr("Show everything")), &QAction::triggered, this, &Plot::fit);
  connect(addAction(tr("Export as PNG…")), &QAction::triggered, this, [this] { ask_to_export("png"); });
  connect(addAction(tr("Export as PDF…")), &QAction::triggered, this, [this] { ask_to_export("pdf"); });
  connect(canvas_, &QCustomPlot::mouseWheel, this, [this] { zoomed_ = true; });
  connect(canvas_, &QCustomPlot::mouseDoubleClick, this, &Plot::fit);
  connect(canvas_, &QCustomPlot::mousePress, this,
          [this](QMouseEvent* event) { pressed_at_ = event->position(); });
  connect(canvas_, &QCustomPlot::mouseMove, this, [this](QMouseEvent* event) {
    zoomed_ |=
        event->buttons().testFlag(Qt::LeftButton) && QLineF(pressed_at_, event->position()).length() > 3;
  });
  connect(canvas_, &QCustomPlot::mouseRelease, this, [this](QMouseEvent* event) {
    if (event->button() != Qt::LeftButton || QLineF(pressed_at_, event->position()).length() > 3) return;
    if (const std::optional<size_t> id = id_near(event->position())) emit clicked(*id);
  });
  redraw();
}

void Plot::show_chart(Chart chart) {
  zoomed_ &= chart.x.label == chart_.x.label && chart.y.label == chart_.y.label;
  chart_ = std::move(chart);
  redraw();
}

void Plot::fit() {
  zoomed_ = false;
  redraw();
}

void Plot::restyle() {
  canvas_->setBackground(palette().base());
  for (QCPAxis* axis : {canvas_->xAxis, canvas_->yAxis}) restyle_axis(*axis, palette());
  // White paths need a backing to show in a light legend.
  canvas_->legend->setBrush(chart_.heat ? QBrush(QColor(0x3a3f47)) : QBrush(Qt::NoBrush));
  canvas_->legend->setBorderPen(Qt::NoPen);
  canvas_->legend->setTextColor(chart_.heat ? Qt::white : palette().text().color());
  canvas_->legend->setMargins({chart_.heat ? 16 : 50, 5, 10, chart_.heat ? 5 : 0});
  canvas_->legend->setWrap(std::max(width() / kLegendItemPixels, 2));
  canvas_->legend->setFillOrder(QCPLegend::foColumnsFirst);
}

void Plot::redraw() {
  canvas_->clearPlottables();
  canvas_->clearItems();
  canvas_->legend->clear();
  restyle();
  for (const auto& [axis, wanted] :
       {std::pair{canvas_->xAxis, &chart_.x}, std::pair{canvas_->yAxis, &chart_.y}}) {
    axis->setLabel(wanted->label);
    axis->setTickLabels(chart_.note.isEmpty());
    set_scale(*axis, wanted->scale);
    if (!zoomed_) axis->setRange(wanted->range.low, wanted->range.high);
  }
  if (chart_.heat) draw_heat(*chart_.heat);
  for (const Series& series : chart_.series) {
    if (!series.points.empty()) draw_series(*canvas_, series, colour_of(series.tone, palette()));
  }
  // An empty legend would shrink the whole plot to its own width.
  if (canvas_->legend->elementCount() == 0) canvas_->legend->addElement(new QCPLayoutElement(canvas_));
  if (!chart_.note.isEmpty()) {
    auto* note = new QCPItemText(canvas_);
    note->position->setType(QCPItemPosition::ptAxisRectRatio);
    note->position->setCoords(0.5, 0.5);
    note->setColor(palette().placeholderText().color());
    note->setText(chart_.note);
  }
  canvas_->replot(QCustomPlot::rpQueuedReplot);
}

void Plot::draw_heat(const HeatMap& heat) {
  if (colour_scale_ == nullptr) {
    colour_scale_ = new QCPColorScale(canvas_);
    canvas_->plotLayout()->addElement(1, 1, colour_scale_);
    auto* margins = new QCPMarginGroup(canvas_);
    canvas_->axisRect()->setMarginGroup(QCP::msTop | QCP::msBottom, margins);
    colour_scale_->setMarginGroup(QCP::msTop | QCP::msBottom, margins);
    colour_scale_->setRangeDrag(false);
    colour_scale_->setRangeZoom(false);
  }
  const auto columns = static_cast<int>(heat.values.columns());
  const auto rows = static_cast<int>(heat.values.rows());
  auto* map = new QCPColorMap(canvas_->xAxis, canvas_->yAxis);
  map->data()->setSize(columns, rows);
  map->data()->setRange({heat.across.low, heat.across.high}, {heat.up.low, heat.up.high});
  for (int cell = 0; cell < rows * columns; ++cell) {
    const double value =
        heat.values(static_cast<size_t>(cell / columns), static_cast<size_t>(cell % columns));
    map->data()->setCell(cell % columns, cell / columns, value < heat.range.high ? value : heat.range.high);
    map->data()->setAlpha(cell % columns, cell / columns, heat.shaded[static_cast<size_t>(cell)] ? 90 : 255);
  }
  QCPColorGradient gradient;
  for (int stop = 0; stop <= 8; ++stop) gradient.setColorStopAt(stop / 8.0, heat_colour(stop / 8.0));
  map->setColorScale(colour_scale_);
  map->setGradient(gradient);
  map->setDataRange({heat.range.low, heat.range.high});
  colour_scale_->setLabel(heat.label);
  restyle_axis(*colour_scale_->axis(), palette());
}

QPointF Plot::pixel_of(QPointF point) const {
  return {canvas_->xAxis->coordToPixel(point.x()), canvas_->yAxis->coordToPixel(point.y())};
}

std::optional<size_t> Plot::id_near(QPointF pixel) const {
  std::optional<size_t> nearest;
  double least = kPickPixels;
  for (const Series& series : chart_.series) {
    for (size_t at = 0; at < series.ids.size(); ++at) {
      const double distance = QLineF(pixel_of(series.points[at]), pixel).length();
      if (distance > least) continue;
      least = distance;
      nearest = series.ids[at];
    }
  }
  return nearest;
}

bool Plot::event(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) redraw();
  if (event->type() == QEvent::Resize) restyle();
  if (event->type() != QEvent::ToolTip || !describer_) return QWidget::event(event);
  const auto* hover = static_cast<QHelpEvent*>(event);
  const std::optional<size_t> id = id_near(hover->pos());
  QToolTip::showText(hover->globalPos(), id ? plain_tip(describer_(*id)) : QString(), this);
  return true;
}

void Plot::keyPressEvent(QKeyEvent* event) {
  const auto pan = [](QCPAxis* axis, double pixels) {
    const QCPRange range = axis->range();
    axis->setRange(axis->pixelToCoord(axis->coordToPixel(range.lower) + pixels),
                   axis->pixelToCoord(axis->coordToPixel(range.upper) + pixels));
  };
  constexpr double kPanPixels = 40;
  switch (event->key()) {
    case Qt::Key_Home: return fit();
    case Qt::Key_Left: pan(canvas_->xAxis, -kPanPixels); break;
    case Qt::Key_Right: pan(canvas_->xAxis, kPanPixels); break;
    case Qt::Key_Up: pan(canvas_->yAxis, -kPanPixels); break;
    case Qt::Key_Down: pan(canvas_->yAxis, kPanPixels); break;
    case Qt::Key_Plus:
    case Qt::Key_Minus:
      for (QCPAxis* axis : {canvas_->xAxis, canvas_->yAxis})
        axis->scaleRange(event->key() == Qt::Key_Plus ? 0.8 : 1.25);
      break;
    default: return QWidget::keyPressEvent(event);
  }
  zoomed_ = true;
  canvas_->replot(QCustomPlot::rpQueuedReplot);
}

// QCustomPlot reports no failure of its PDF writer, so the file is looked at.
bool Plot::save(const QString& path) {
  if (!path.endsWith(".pdf", Qt::CaseInsensitive)) return canvas_->savePng(path, 0, 0, 2);
  return canvas_->savePdf(path) && QFileInfo(path).size() > 0;
}

void Plot::ask_to_export(const QString& suffix) {
  ask_to_save(this, tr("Export the plot"), objectName() + "." + suffix, [this](const QString& path) {
    if (!save(path)) show_error(this, tr("Cannot export the plot"), tr("'%1' cannot be written.").arg(path));
  });
}

}  // namespace runnel::ui
