#include <algorithm>
#include <cmath>

#include "sessions/charts/parallel_chart.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/plot.h"
#include "ui/workspaces/search/panels.h"

namespace runnel::ui {
namespace {

/// Each trial as a line through its knobs and its time. Dragging along an axis sets the workspace's brush.
class ParallelPanel : public SearchPanel {
 public:
  ParallelPanel(Selection& selection, SharedBrush& brush)
      : SearchPanel(selection, Needs::Session, &brush), brush_(brush) {
    caption_->setForegroundRole(QPalette::PlaceholderText);
    set_content(column({row({caption_, clear_}, caption_), plot_}, plot_));
    connect_trials(plot_);
    plot_->enable_brushing();
    connect(plot_, &Plot::brushed, this, [this](Interval across, Interval up) {
      if (axes_.size() < 2) return;
      const double middle = std::round((across.low + across.high) / 2);
      brush_.set(axes_[static_cast<size_t>(std::clamp(middle, 0.0, static_cast<double>(axes_.size() - 1)))],
                 up);
    });
    connect(plot_, &Plot::name_clicked, this, [this, &selection](size_t axis) {
      if (axes_.at(axis).kind == TrialAxis::Kind::Knob) selection.select_knob(axes_[axis].scale.label);
    });
  }

 private:
  void redraw(Changes changes) override {
    if (!changes.testAnyFlags(kRecords | kTask | kTrial)) return;
    if (changes.testFlag(kTask)) spread_ = {};
    if (changes.testAnyFlags(kRecords | kTask)) read_trials();
    Chart chart = lines_;
    if (selection().trial()) trace_trial(chart, state(), axes_, *selection().trial());
    plot_->show_chart(std::move(chart));
    if (changes.testFlag(kTask)) plot_->fit();
  }

  void read_trials() {
    spread_.catch_up(state(), task());
    axes_ = spread_.axes();
    ParallelChart made = parallel_chart(state(), task(), axes_, brush_.get());
    lines_ = std::move(made.chart);
    QString caption =
        brush_.get().empty()
            ? tr("Drag along an axis to single trials out.")
            : tr("The brush keeps %1 of %2 trials.").arg(made.kept).arg(selection().progress().trials.size());
    if (made.drawn > 0 && made.drawn < made.kept)
      caption += tr(" %1 are drawn: the fastest, and an even selection.").arg(made.drawn);
    caption_->setText(caption);
    clear_->setEnabled(!brush_.get().empty());
  }

  SharedBrush& brush_;
  QLabel* caption_ = plain_label("parallel_caption");
  QPushButton* clear_ = button("clear_brush", tr("Clear the brush"),
                               tr("Shows all trials again, in every panel."), [this] { brush_.clear(); });
  Plot* plot_ = new Plot("parallel");
  TrialSpread spread_;
  std::vector<TrialAxis> axes_;
  Chart lines_;  ///< Without the selected trial's.
};

}  // namespace

Panel* parallel_panel(Selection& selection, SharedBrush& brush) {
  return new ParallelPanel(selection, brush);
}

}  // namespace runnel::ui
