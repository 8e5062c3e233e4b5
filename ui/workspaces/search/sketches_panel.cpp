#include "sessions/analysis/sketch_bests.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/search/panels.h"

namespace runnel::ui {
namespace {

/// The best trial of each of the task's sketches.
class SketchesPanel : public SearchPanel {
 public:
  explicit SketchesPanel(Selection& selection) : SearchPanel(selection, Needs::Session) {
    table_->set_placeholder(tr("This task has no trial yet."));
    set_content(table_);
    connect(table_, &TableView::chosen, this, [this, &selection](size_t row) {
      if (const std::optional<size_t> best = bests_.at(row).best) selection.select_trial(*best);
    });
    connect(table_, &TableView::opened, this, [this](size_t row) {
      if (const std::optional<size_t> best = bests_.at(row).best) open_trial(*best);
    });
  }

 private:
  void redraw(Changes changes) override {
    const SearchSpace* space = selection().subject() ? selection().subject()->space.get() : nullptr;
    const bool is_space_new = std::exchange(has_space_, space != nullptr) != (space != nullptr);
    if (is_space_new || changes.testAnyFlags(kRecords | kTask)) list_sketches(space);
    std::optional<size_t> chosen;
    for (size_t row = 0; selection().trial() && row < bests_.size(); ++row) {
      if (bests_[row].sketch == state().trials()[*selection().trial()].sketch) chosen = row;
    }
    table_->select(chosen);
  }

  void list_sketches(const SearchSpace* space) {
    bests_ = sketch_bests(state(), task(), space);
    RowsModel::Rows rows;
    for (const SketchBest& each : bests_) {
      Cell trials = Cell::whole(each.trials);
      trials.tip = tr("%1 failed.").arg(each.failures);
      rows.push_back({Cell::text(each.sketch), Cell::time(each.timing), Cell::text(each.standing), trials});
    }
    sketches_.set_rows(std::move(rows));
  }

  RowsModel sketches_{
      {{tr("Sketch"), false, tr("One shape of the loop nest. A click selects its best trial.")},
       {tr("Best"), true, tr("The time of its best trial.")},
       {tr("Standing"), false, tr("Against the task's best. In a tie, the two times cannot be told apart.")},
       {tr("Trials"), true, tr("How many of the task's trials have this sketch.")}}};
  TableView* table_ = new TableView("sketches", &sketches_, {0});
  std::vector<SketchBest> bests_;
  bool has_space_ = false;
};

}  // namespace

Panel* sketches_panel(Selection& selection) { return new SketchesPanel(selection); }

}  // namespace runnel::ui
