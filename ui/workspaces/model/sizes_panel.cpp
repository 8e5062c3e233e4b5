#include <QTabWidget>

#include "sessions/analysis/ranges.h"
#include "sessions/charts/size_charts.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/plot.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {
namespace {

/// Time against size, and which schedule serves which part of a range.
class SizesPanel : public Panel {
 public:
  explicit SizesPanel(Selection& selection)
      : Panel(selection, Needs::Session),
        parts_(
            {{tr("Serves"), false, tr("The sizes at which the library runs this schedule.")},
             {tr("Trial"), true, tr("Selecting a row selects it.")},
             {tr("Schedule"), false, tr("All parts pack the weights in the same way, and so share them.")}}) {
    auto* views = named<QTabWidget>("sizes_views");
    views->setDocumentMode(true);
    views->setTabPosition(QTabWidget::South);
    views->setTabToolTip(views->addTab(model_, tr("Model")),
                         tr("The whole workload's time against its size."));
    views->setTabToolTip(views->addTab(task_, tr("Layer")),
                         tr("A line for each schedule of the layer. A dot marks a size that it serves."));
    views->setTabToolTip(views->addTab(table_, tr("Parts")), tr("The parts of the layer's range."));
    set_content(views);
    table_->set_placeholder(tr("The task has no range, or no measured schedule yet."));
    task_->set_describer([this](size_t position) { return describe_trial(position); });
    connect(task_, &Plot::clicked, &selection, &Selection::select_trial);
    connect(table_, &TableView::chosen, this,
            [this, &selection](size_t row) { selection.select_trial(positions_.at(row)); });
  }

 private:
  void refresh(Changes changes) override {
    if (!changes.testAnyFlags(kRecords | kTask | kTrial | kSize)) return;
    const size_t task = selection().task().value();
    model_->show_chart(model_size_chart(state(), selection().sizes()));
    task_->show_chart(task_size_chart(state(), task, selection().sizes()));
    if (changes.testFlag(kSession)) model_->fit();
    if (changes.testFlag(kTask)) task_->fit();

    RowsModel::Rows rows;
    positions_.clear();
    std::optional<size_t> selected;
    for (const auto& [trial, scale, text] : range_parts(state(), task)) {
      if (positions_.emplace_back(trial - state().trials().data()) == selection().trial())
        selected = rows.size();
      rows.push_back({Cell::text(text), Cell::whole(trial->id),
                      Cell::text(schedule_text({trial->sketch, trial->knobs}))});
    }
    parts_.set_rows(std::move(rows));
    table_->select(selected);
  }

  RowsModel parts_;
  std::vector<size_t> positions_;  ///< Of each row's trial.
  TableView* table_ = new TableView("parts", &parts_, {2});
  Plot* model_ = new Plot("model_by_size");
  Plot* task_ = new Plot("task_by_size");
};

}  // namespace

Panel* sizes_panel(Selection& selection) { return new SizesPanel(selection); }

}  // namespace runnel::ui
