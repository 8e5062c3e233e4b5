#include "ui/models/task_model.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {
namespace {

/// Where the time goes: the model's layers by their share, beside ONNX Runtime.
class LayersPanel : public Panel {
 public:
  explicit LayersPanel(Selection& selection) : Panel(selection, Needs::Session) {
    set_content(column({table_, sums_}, table_));
    table_->sortByColumn(TaskModel::kShare, Qt::DescendingOrder);
    connect(table_, &TableView::chosen, this,
            [this, &selection](size_t row) { selection.select_task(tasks_.task_at(row)); });
    connect(table_, &TableView::opened, &selection,
            [&selection] { emit selection.panel_wanted("workbench_workspace"); });
  }

 private:
  void refresh(Changes changes) override {
    if (changes.testAnyFlags(kSession | kRecords | kSize)) {
      tasks_.show(selection());
      sums_->setText(qt(sums_text(tasks_.times())));
      sums_->setVisible(!sums_->text().isEmpty());
      choose_columns();
    }
    table_->select(tasks_.row_of(selection().task().value()));
  }

  void resizeEvent(QResizeEvent* event) override {
    Panel::resizeEvent(event);
    choose_columns();
  }

  bool has_figures_for(int column) const {
    if (column == TaskModel::kInRun) return tasks_.times().own_total.has_value();
    return (column != TaskModel::kPeer && column != TaskModel::kRatio) || tasks_.times().peer_total;
  }

  /// The labels keep their room, and the columns that matter least make way.
  void choose_columns() {
    constexpr int kLettersForLabels = 38;
    constexpr std::array kMostNeededFirst{TaskModel::kShare,   TaskModel::kPeer,     TaskModel::kInRun,
                                          TaskModel::kRatio,   TaskModel::kBest,     TaskModel::kCount,
                                          TaskModel::kSpeedUp, TaskModel::kRoofline, TaskModel::kTrials};
    int spare = width() - kLettersForLabels * fontMetrics().averageCharWidth();
    for (const int column : kMostNeededFirst) {
      if (has_figures_for(column)) spare -= width_of(column);
      table_->setColumnHidden(column, !has_figures_for(column) || (spare < 0 && column != TaskModel::kShare));
    }
  }

  /// A hidden column has no width of its own.
  int width_of(int column) const {
    constexpr int kPadding = 22;
    const auto advance = [this](const QVariant& text) {
      return fontMetrics().horizontalAdvance(text.toString());
    };
    int widest = advance(tasks_.headerData(column, Qt::Horizontal));
    for (int row = 0; row < tasks_.rowCount(); ++row)
      widest = std::max(widest, advance(tasks_.index(row, column).data()));
    return widest + kPadding;
  }

  TaskModel tasks_;
  TableView* table_ = new TableView("tasks", &tasks_, {TaskModel::kLabel});
  QLabel* sums_ = plain_label("layer_sums");
};

}  // namespace

Panel* layers_panel(Selection& selection) { return new LayersPanel(selection); }

}  // namespace runnel::ui
