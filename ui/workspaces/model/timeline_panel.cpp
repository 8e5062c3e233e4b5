#include "sessions/analysis/ranges.h"
#include "sessions/charts/timeline_chart.h"
#include "ui/models/text.h"
#include "ui/widgets/plot.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {
namespace {

/// One run of the model, kernel by kernel.
class TimelinePanel : public Panel {
 public:
  explicit TimelinePanel(Selection& selection) : Panel(selection, Needs::Session) {
    plot_->setMinimumHeight(6 * fontMetrics().height());
    set_content(plot_);
    plot_->set_describer([this](size_t id) { return qt(span_text(state(), timelines(), id)); });
    connect(plot_, &Plot::clicked, this, [this, &selection](size_t id) {
      if (const std::optional<size_t> task = task_of_span(state(), timelines(), id))
        selection.select_task(*task);
    });
    connect(plot_, &Plot::opened, this, [this, &selection](size_t id) {
      if (task_of_span(state(), timelines(), id)) emit selection.panel_wanted("workbench_workspace");
    });
  }

 private:
  Timelines timelines() const {
    return timelines_of(state(), nearest_timed_sizes(state().header(), selection().sizes()));
  }

  void refresh(Changes changes) override {
    if (!changes.testAnyFlags(kRecords | kTask | kSize)) return;
    plot_->show_chart(timeline_chart(state(), timelines(), selection().task().value()));
    if (changes.testAnyFlags(kSession | kSize)) plot_->fit();
  }

  Plot* plot_ = new Plot("timeline");
};

}  // namespace

Panel* timeline_panel(Selection& selection) { return new TimelinePanel(selection); }

}  // namespace runnel::ui
