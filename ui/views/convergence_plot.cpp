#include "ui/views/convergence_plot.h"

#include <qcustomplot.h>

#include <QVBoxLayout>

#include "ui/views/theme.h"

namespace runnel::ui {
namespace {

/// The scale ends at this multiple of the best, or at the default if that is slower.
constexpr double kScaleReach = 3;
constexpr double kPickPixels = 12;

QCPGraph* add_graph(QCustomPlot* plot, const QString& name, QCPGraph::LineStyle line) {
  QCPGraph* graph = plot->addGraph();
  graph->setName(name);
  graph->setLineStyle(line);
  graph->setAdaptiveSampling(false);
  return graph;
}

QCPRange latency_range(const TrialModel& trials) {
  double fastest = std::numeric_limits<double>::infinity();
  double slowest = 0;
  double default_ms = 0;
  for (size_t row = 0; row < static_cast<size_t>(trials.rowCount()); ++row) {
    const std::optional<double> latency = trials.trial(row).figure_ms();
    if (!latency) continue;
    fastest = std::min(fastest, *latency);
    slowest = std::max(slowest, *latency);
    if (trials.trial(row).origin == "default") default_ms = *latency;
  }
  if (slowest == 0) return {0, 1};
  return {fastest, std::clamp(slowest, 1.1 * fastest, std::max(kScaleReach * fastest, default_ms))};
}

}  // namespace

ConvergencePlot::ConvergencePlot(const TrialModel& trials, QWidget* parent)
    : QWidget(parent),
      trials_(trials),
      plot_(new QCustomPlot(this)),
      default_line_(add_graph(plot_, tr("default"), QCPGraph::lsLine)),
      dots_(add_graph(plot_, tr("trial"), QCPGraph::lsNone)),
      off_scale_(add_graph(plot_, tr("slower"), QCPGraph::lsNone)),
      failures_(add_graph(plot_, tr("failed"), QCPGraph::lsNone)),
      best_line_(add_graph(plot_, tr("best so far"), QCPGraph::lsStepLeft)),
      marker_(add_graph(plot_, {}, QCPGraph::lsNone)) {
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->addWidget(plot_);
  setMinimumSize(320, 200);
  plot_->xAxis->setLabel(tr("trial"));

  const auto whole_numbers = QSharedPointer<QCPAxisTickerFixed>::create();
  whole_numbers->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
  plot_->xAxis->setTicker(whole_numbers);

  // The legend goes in a row of its own, where it hides no dot.
  marker_->removeFromLegend();
  plot_->legend->setVisible(true);
  plot_->legend->setFillOrder(QCPLegend::foColumnsFirst);
  plot_->plotLayout()->insertRow(0);
  plot_->plotLayout()->addElement(0, 0, plot_->legend);
  plot_->plotLayout()->setRowStretchFactor(0, 0.001);
  plot_->plotLayout()->setRowSpacing(0);
  plot_->legend->setMargins({60, 8, 10, 0});

  connect(&trials, &TrialModel::modelReset, this, [this] { mark(std::nullopt); });
  connect(&trials, &TrialModel::rowsInserted, this, &ConvergencePlot::redraw);
  connect(plot_, &QCustomPlot::mousePress, this, [this](QMouseEvent* event) { pick(event->position()); });
  restyle();
}

void ConvergencePlot::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) restyle();
  QWidget::changeEvent(event);
}

void ConvergencePlot::restyle() {
  const Accents accents = accents_for(palette());
  const QColor text = palette().text().color();
  const auto translucent = [](QColor colour, int alpha) {
    return QColor(colour.red(), colour.green(), colour.blue(), alpha);
  };
  plot_->setBackground(palette().base());
  for (QCPAxis* axis : {plot_->xAxis, plot_->yAxis}) {
    axis->setBasePen(accents.faint);
    axis->setTickPen(accents.faint);
    axis->setSubTicks(false);
    axis->setTickLabelColor(text);
    axis->setLabelColor(text);
    axis->grid()->setPen(translucent(accents.faint, 50));
    axis->grid()->setZeroLinePen(Qt::NoPen);
  }
  plot_->legend->setBrush(Qt::NoBrush);
  plot_->legend->setBorderPen(Qt::NoPen);
  plot_->legend->setTextColor(text);
  default_line_->setPen(QPen(accents.faint, 1, Qt::DashLine));
  dots_->setScatterStyle(
      {QCPScatterStyle::ssCircle, QPen(translucent(accents.blue, 0)), translucent(accents.blue, 170), 6});
  off_scale_->setScatterStyle({QCPScatterStyle::ssTriangle, accents.blue, 7});
  failures_->setScatterStyle({QCPScatterStyle::ssCross, accents.red, 7});
  best_line_->setPen(QPen(accents.orange, 2));
  marker_->setScatterStyle({QCPScatterStyle::ssCircle, QPen(text, 2), Qt::NoBrush, 13});
  redraw();
}

void ConvergencePlot::mark(std::optional<size_t> row) {
  marked_ = row;
  redraw();
}

void ConvergencePlot::redraw() {
  for (int graph = 0; graph < plot_->graphCount(); ++graph) plot_->graph(graph)->data()->clear();
  const QCPRange range = latency_range(trials_);
  const double last = std::max(trials_.rowCount(), 10) + 1;
  heights_.assign(static_cast<size_t>(trials_.rowCount()), range.upper);
  std::optional<double> best;
  for (size_t row = 0; row < heights_.size(); ++row) {
    const std::optional<double> latency = trials_.trial(row).figure_ms();
    const auto number = static_cast<double>(row + 1);
    if (latency) {
      heights_[row] = std::min(*latency, range.upper);
      best = std::min(*latency, best.value_or(*latency));
      if (trials_.trial(row).origin == "default") default_line_->setData({0, last}, {*latency, *latency});
    }
    (!latency ? failures_ : *latency > range.upper ? off_scale_ : dots_)->addData(number, heights_[row]);
    if (best) best_line_->addData(number, *best);
    if (marked_ == row) marker_->addData(number, heights_[row]);
  }
  plot_->yAxis->setLabel(trials_.predicted() ? tr("predicted latency, ms") : tr("measured latency, ms"));
  const double margin = 0.05 * range.size();
  plot_->xAxis->setRange(0, last);
  plot_->yAxis->setRange(range.lower - margin, range.upper + margin);
  plot_->replot(QCustomPlot::rpQueuedReplot);
}

std::vector<QPointF> ConvergencePlot::dot_positions() const {
  std::vector<QPointF> positions(heights_.size());
  for (size_t row = 0; row < heights_.size(); ++row) {
    positions[row] = dots_->coordsToPixels(static_cast<double>(row + 1), heights_[row]);
  }
  return positions;
}

void ConvergencePlot::pick(const QPointF& position) {
  const std::vector<QPointF> dots = dot_positions();
  const auto distance = [&](const QPointF& dot) { return QLineF(dot, position).length(); };
  const auto nearest = std::ranges::min_element(dots, {}, distance);
  if (nearest != dots.end() && distance(*nearest) <= kPickPixels) {
    emit trial_clicked(static_cast<size_t>(nearest - dots.begin()));
  }
}

}  // namespace runnel::ui
