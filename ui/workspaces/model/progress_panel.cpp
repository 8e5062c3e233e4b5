#include "sessions/charts/session_charts.h"
#include "ui/widgets/plot.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {
namespace {

/// The sum of all kernels over the time of tuning.
class ProgressPanel : public Panel {
 public:
  explicit ProgressPanel(Selection& selection) : Panel(selection, Needs::Session) { set_content(plot_); }

 private:
  void refresh(Changes changes) override {
    if (changes.testAnyFlags(kSession | kRecords)) plot_->show_chart(total_chart(state()));
    if (changes.testFlag(kSession)) plot_->fit();
  }

  Plot* plot_ = new Plot("total");
};

}  // namespace

Panel* progress_panel(Selection& selection) { return new ProgressPanel(selection); }

}  // namespace runnel::ui
