#include "sessions/analysis/verdict.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

/// How near the draft is to each bound of a legal schedule.
class LimitsPanel : public Panel {
 public:
  explicit LimitsPanel(Selection& selection)
      : Panel(selection, Needs::Subject),
        limits_({{tr("Limit"), false, tr("A bound that a legal schedule keeps.")},
                 {tr("Used"), true, tr("By the draft.")},
                 {tr("Allowed"), true, tr("By the device, or for a short compile time.")},
                 {tr("Share used"), true, tr("Above 100%, the draft is not legal.")}}) {
    set_content(new TableView("limits", &limits_, {0}));
  }

 private:
  void refresh(Changes changes) override {
    if (!changes.testFlag(kDraft)) return;
    RowsModel::Rows rows;
    for (const Verdict::Limit& limit : selection().verdict().limits) {
      const Cell::Form form = limit.name.ends_with("bytes") ? Cell::Form::Bytes : Cell::Form::Whole;
      rows.push_back({Cell::text(limit.name), Cell::number(limit.used, form),
                      Cell::number(limit.allowed, form),
                      Cell::ratio(limit.used, limit.allowed, Cell::Form::Bar)});
    }
    limits_.set_rows(std::move(rows));
  }

  RowsModel limits_;
};

}  // namespace

Panel* limits_panel(Selection& selection) { return new LimitsPanel(selection); }

}  // namespace runnel::ui
