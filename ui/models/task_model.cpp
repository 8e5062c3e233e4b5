
#include "ui/models/session_tables.h"

namespace runnel::ui {

TaskModel::TaskModel()
    : RowsModel(
          {{tr("Layer"), false, tr("What the kernel computes, with its sizes.")},
           {tr("Task"), false, tr("A distinct kernel. It is tuned once, however often the model runs it.")},
           {tr("Count"), true, tr("How often one run of the model calls it.")},
           {tr("Trials"), true, tr("The schedules that were tried.")},
           {{}, true, tr("With the schedule that runs when nothing is tuned.")},
           {{}, true, tr("Retimed in a race of the finalists, so it can lie above the luckiest trial.")},
           {tr("Speed-up"), true, tr("The default's time over the best's.")},
           {tr("Share"), true, tr("Of the whole time: count times best, over the sum of all tasks.")},
           {tr("Of roofline"), true,
            tr("The time that the operations it really does, or the bytes it really touches, need at the "
               "device's full rate, over the best.")},
           {tr("Roof"), false,
            tr("What sets that time: the arithmetic, or the bandwidth of a cache or of the memory.")}}) {}

void TaskModel::show(const Selection& selection) {
  const SessionState& state = selection.state();
  const bool predicted = state.header().predict_only;
  set_title(kDefault, predicted ? tr("Default, pred. ms") : tr("Default ms"));
  set_title(kBest, predicted ? tr("Best, pred. ms") : tr("Best ms"));
  const std::optional<double> total = state.total_ms(&TaskProgress::best_ms);
  Rows content;
  for (const Task& task : state.tasks()) {
    const TaskProgress& progress = state.progress(content.size());
    const std::optional<RooflinePoint> point = selection.roofline_point(content.size());
    content.push_back({Cell::text(task.label, task.label + "\n" + task.name),
                       Cell::text(task.name, task.name + "\n" + to_string(task.computation)),
                       Cell::whole(task.count), Cell::whole(progress.trials.size()),
                       Cell::figure(progress.default_ms), Cell::figure(progress.best_ms),
                       Cell::ratio(progress.default_ms, progress.best_ms),
                       Cell::ratio(task.count * progress.best_ms.value_or(0), total, Cell::Form::Bar),
                       Cell::number(point ? std::optional(point->share()) : std::nullopt, Cell::Form::Bar),
                       Cell::text(point ? point->bound.limit : "-")});
  }
  set_rows(std::move(content));
}

}  // namespace runnel::ui
