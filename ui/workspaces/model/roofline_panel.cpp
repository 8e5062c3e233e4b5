#include "sessions/charts/session_charts.h"
#include "ui/models/text.h"
#include "ui/widgets/plot.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {
namespace {

/// Each layer under the device's limits.
class RooflinePanel : public Panel {
 public:
  explicit RooflinePanel(Selection& selection) : Panel(selection, Needs::Session) {
    set_content(plot_);
    plot_->set_describer([this, &selection](size_t task) {
      return qt(state().tasks().at(task).label + "\n" + roofline_text(selection.roofline_point(task)));
    });
    connect(plot_, &Plot::clicked, &selection, &Selection::select_task);
  }

 private:
  void refresh(Changes changes) override {
    if (!changes.testAnyFlags(kRecords | kTask)) return;
    std::vector<std::optional<RooflinePoint>> points = roofline_points();
    for (size_t task = 0; task < points.size(); ++task) {
      if (state().tasks()[task].is_superseded()) points[task].reset();
    }
    plot_->show_chart(roofline_chart(state(), points, selection().task().value()));
    if (changes.testFlag(kSession)) plot_->fit();
  }

  Plot* plot_ = new Plot("roofline");
};

}  // namespace

Panel* roofline_panel(Selection& selection) { return new RooflinePanel(selection); }

}  // namespace runnel::ui
