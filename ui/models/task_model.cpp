#include "sessions/tuning/task_scheduler.h"

#include "ui/models/session_tables.h"

namespace runnel::ui {

TaskModel::TaskModel()
    : RowsModel(
          {{tr("Task"), false, tr("A distinct kernel. It is tuned once, however often the model runs it.")},
           {tr("Count"), true, tr("How often one run of the model calls it.")},
           {tr("Trials"), true, tr("The schedules that were tried.")},
           {{}, true, tr("With the schedule that runs when nothing is tuned.")},
           {{}, true, tr("From the last race between finalists, so it can lie above the luckiest trial.")},
           {tr("Speed-up"), true, tr("The default's time over the best's.")},
           {tr("Share of time"), true, tr("Count times best, over the sum of all tasks.")},
           {tr("Of roofline"), true,
            tr("The time that its arithmetic or its weights need at the device's full rate, over the best. "
               "Winograd's method saves arithmetic, and can pass 100%.")}}) {}

void TaskModel::show(const SessionState& state) {
  const bool predicted = state.header().predict_only;
  set_title(kDefault, predicted ? tr("Default, predicted ms") : tr("Default ms"));
  set_title(kBest, predicted ? tr("Best, predicted ms") : tr("Best ms"));
  const std::optional<double> total = state.total_ms(&TaskProgress::best_ms);
  Rows content;
  for (const Task& task : state.tasks()) {
    const TaskProgress& progress = state.progress(content.size());
    content.push_back(
        {Cell::text(task.name, task.name + "\n" + to_string(task.computation)), Cell::whole(task.count),
         Cell::whole(progress.trials.size()), Cell::figure(progress.default_ms),
         Cell::figure(progress.best_ms), Cell::ratio(progress.default_ms, progress.best_ms),
         Cell::ratio(task.count * progress.best_ms.value_or(0), total, Cell::Form::Bar),
         Cell::ratio(roofline_ms(task, task.flops, state.limits()), progress.best_ms, Cell::Form::Bar)});
  }
  set_rows(std::move(content));
}

}  // namespace runnel::ui
