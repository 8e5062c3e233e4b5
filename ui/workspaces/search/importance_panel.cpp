#include <algorithm>

#include "sessions/analysis/importance.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/search/panels.h"

namespace runnel::ui {
namespace {

/// Which knobs of the selected trial's sketch decide its time.
class ImportancePanel : public SearchPanel {
 public:
  explicit ImportancePanel(Selection& selection) : SearchPanel(selection, Needs::Subject) {
    source_->setForegroundRole(QPalette::PlaceholderText);
    set_content(column({source_, table_}, table_));
    connect(table_, &TableView::chosen, this,
            [this, &selection](size_t row) { selection.select_knob(importance_.shares.at(row).knob); });
  }

 private:
  void redraw(Changes changes) override {
    const Subject& subject = selection().subject().value();
    const bool is_other_sketch = changes.testFlag(kTask) || subject.sketch_space().key() != sketch_key_;
    if (is_other_sketch) importance_ = {};
    if (is_other_sketch || changes.testAnyFlags(kRecords | kModel))
      weigh(is_other_sketch || changes.testFlag(kModel));
    if (is_other_sketch || changes.testAnyFlags(kSubject | kKnob)) show_shares();
  }

  void weigh(bool is_model_new) {
    const Subject& subject = selection().subject().value();
    KnobSamples measured = measured_samples(state(), task(), subject.sketch());
    if (!is_model_new && !measured.suffice()) return;
    sketch_key_ = subject.sketch_space().key();
    jobs().start([subject, measured = std::move(measured)] { return importance_of(subject, measured); },
                 [this](Importance importance) {
                   importance_ = std::move(importance);
                   show_shares();
                 });
  }

  void show_shares() {
    const std::optional<Subject>& subject = selection().subject();
    if (!subject || subject->sketch_space().key() != sketch_key_) return;
    RowsModel::Rows rows;
    std::optional<size_t> chosen;
    for (const auto& [name, share] : importance_.shares) {
      const size_t knob = subject->knob_named(name).value();
      if (name == selection().knob()) chosen = rows.size();
      rows.push_back({Cell::text(name, subject->knobs()[knob].meaning), Cell::number(share, Cell::Form::Bar),
                      Cell::whole(subject->schedule.knobs[knob])});
    }
    source_->setText(rows.empty()
                         ? QString()
                         : tr("In %1, %2.").arg(qt(subject->sketch().name), qt(importance_.source_text())));
    table_->set_placeholder(subject->knobs().empty() ? tr("This sketch has no knob.")
                                                     : tr("Weighing the knobs…"));
    shares_.set_rows(std::move(rows));
    table_->select(chosen);
  }

  RowsModel shares_{
      {{tr("Knob"), false, tr("A size that the search chooses in the selected trial's sketch.")},
       {tr("Importance"), true,
        tr("Its share of the differences in time that the knobs explain. While few trials are measured, "
           "those are the cost model's predictions for random schedules.")},
       {tr("Value"), true, tr("In the selected trial.")}}};
  QLabel* source_ = plain_label("importance_source");
  TableView* table_ = new TableView("importance", &shares_, {1});
  Importance importance_;
  std::string sketch_key_;
};

}  // namespace

Panel* importance_panel(Selection& selection) { return new ImportancePanel(selection); }

}  // namespace runnel::ui
