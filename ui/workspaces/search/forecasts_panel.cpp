#include "sessions/charts/chart_edits.h"
#include "sessions/charts/session_charts.h"
#include "ui/widgets/plot.h"
#include "ui/workspaces/search/panels.h"

namespace runnel::ui {
namespace {

/// How well the cost model foresaw one task's trials.
class ForecastsPanel : public SearchPanel {
 public:
  ForecastsPanel(Selection& selection, const SharedBrush& brush)
      : SearchPanel(selection, Needs::Session, &brush), brush_(brush.get()) {
    set_content(plot_);
    connect_trials(plot_);
  }

 private:
  void redraw(Changes changes) override {
    if (!changes.testAnyFlags(kRecords | kTask | kTrial)) return;
    Chart chart = accuracy_chart(state(), task(), selection().trial());
    if (!brush_.empty())
      dim_others(chart, [this](size_t position) { return brush_.keeps(state(), position); });
    plot_->show_chart(std::move(chart));
    if (changes.testFlag(kTask)) plot_->fit();
  }

  const Brush& brush_;
  Plot* plot_ = new Plot("accuracy");
};

}  // namespace

Panel* forecasts_panel(Selection& selection, SharedBrush& brush) {
  return new ForecastsPanel(selection, brush);
}

}  // namespace runnel::ui
