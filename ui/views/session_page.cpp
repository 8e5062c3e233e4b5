#include "ui/views/session_page.h"

#include <QPushButton>
#include <QVBoxLayout>
#include <algorithm>

#include "ui/views/convergence_plot.h"
#include "ui/views/inspector.h"
#include "ui/views/table_view.h"

namespace runnel::ui {

SessionPage::SessionPage(const SessionController& session, QWidget* parent)
    : QSplitter(parent),
      session_(session),
      tasks_(new TaskModel(session, this)),
      trials_(new TrialModel(session, this)),
      task_table_(new TableView("tasks", tasks_, TaskModel::kName)),
      trial_table_(new TableView("trials", trials_, TrialModel::kSketch)),
      plot_(new ConvergencePlot(*trials_)),
      follow_(new QPushButton(tr("Follow the &best trial"))),
      inspector_(new Inspector) {
  follow_->setObjectName("follow");
  follow_->setCheckable(true);
  auto* trial_pane = new QWidget;
  auto* layout = new QVBoxLayout(trial_pane);
  layout->setContentsMargins({});
  layout->addWidget(trial_table_);
  layout->addWidget(follow_, 0, Qt::AlignRight);

  auto* left = new QSplitter(Qt::Vertical);
  left->addWidget(task_table_);
  left->addWidget(plot_);
  left->addWidget(trial_pane);
  left->setSizes({260, 340, 180});
  addWidget(left);
  addWidget(inspector_);
  setSizes({760, 640});
  setContentsMargins(6, 2, 6, 0);

  connect(&session, &SessionController::opened, this, &SessionPage::select_first_task);
  connect(&session, &SessionController::updated, this, &SessionPage::follow_best);
  connect(task_table_, &TableView::selection_changed, this, &SessionPage::on_task_selected);
  connect(trial_table_, &TableView::selection_changed, this, &SessionPage::on_trial_selected);
  connect(plot_, &ConvergencePlot::trial_clicked, trial_table_, &TableView::select);
  connect(follow_, &QPushButton::toggled, this, &SessionPage::follow_best);
}

void SessionPage::select_first_task() {
  const std::vector<Task>& tasks = session_.state().tasks();
  auto chosen = std::ranges::find(tasks, selected_key_, &Task::key);
  if (chosen == tasks.end()) {
    chosen = std::ranges::max_element(tasks, {}, [](const Task& task) { return task.flops * task.count; });
  }
  if (chosen != tasks.end()) task_table_->select(static_cast<size_t>(chosen - tasks.begin()));
}

void SessionPage::on_task_selected() {
  const std::optional<size_t> task = task_table_->selected();
  if (!task || task == trials_->task()) return;
  selected_key_ = session_.state().tasks()[*task].key;
  trials_->set_task(task);
  inspector_->clear();
  follow_->setChecked(true);
  follow_best();
}

void SessionPage::follow_best() {
  const std::optional<size_t> best = trials_->best_row();
  if (follow_->isChecked() && best && best != trial_table_->selected()) trial_table_->select(*best);
}

void SessionPage::on_trial_selected() {
  const std::optional<size_t> row = trial_table_->selected();
  const std::optional<size_t> task_index = trials_->task();
  if (!row || !task_index) return;
  if (row != trials_->best_row()) follow_->setChecked(false);
  plot_->mark(row);
  const Task& task = session_.state().tasks()[*task_index];
  inspector_->show_trial(task, session_.state().header().target, trials_->trial(*row),
                         tr("Trial %1 of %2").arg(*row + 1).arg(QString::fromStdString(task.name)));
}

}  // namespace runnel::ui
