#include "ui/models/task_model.h"

#include "sessions/analysis/model_figures.h"
#include "sessions/analysis/model_graph.h"
#include "sessions/analysis/ranges.h"
#include "ui/models/text.h"

namespace runnel::ui {
namespace {

Cell label_cell(const SessionState& state, size_t task) {
  constexpr size_t kMaxNamed = 6;
  const Task& own = state.tasks()[task];
  std::string tip = own.label + "\nTask " + own.name;
  const std::vector<std::string> layers = layers_of(state.header(), task);
  for (size_t at = 0; at < std::min(layers.size(), kMaxNamed); ++at) tip += "\n" + layers[at];
  Cell cell = Cell::text(own.label, layers.size() > kMaxNamed ? tip + "\n…" : tip);
  if (state.progress(task).is_left_out) cell.instead = TaskModel::tr("Left out: %1").arg(qt(own.label));
  if (state.progress(task).is_pinned) cell.instead = TaskModel::tr("Pinned: %1").arg(qt(own.label));
  return cell;
}

/// A task without a time sorts as one that takes none.
Cell share_cell(const TaskFigures& figures) {
  Cell cell = Cell::number(figures.share, Cell::Form::Bar);
  if (!figures.best) cell.instead = "-";
  return cell;
}

QString together_text(const SessionState& state, const LayerGroup& group) {
  if (group.tasks.size() == 1) return {};
  QString text =
      "\n" + TaskModel::tr("One of its kernels does the work of several layers, so this is for all of:");
  for (const size_t task : group.tasks) text += "\n" + qt(state.tasks()[task].label);
  return text;
}

Cell peer_cell(const SessionState& state, const LayerGroup* group) {
  if (group == nullptr) {
    return {HUGE_VAL, Cell::Form::Time,
            TaskModel::tr("None of its kernels is known to do this layer's work.")};
  }
  Cell cell = Cell::time(group->peer.time);
  cell.tip += "\n" + qt(group->peer.ops_text()) + together_text(state, *group);
  if (group->tasks.size() > 1)
    cell.instead = TaskModel::tr("%1 for %2").arg(cell.instead).arg(group->tasks.size());
  if (group->has_moved_nodes) {
    cell.instead.prepend("* ");
    cell.tip += "\n" + TaskModel::tr(
                           "* It runs a lesser node, such as an addition, with another layer than "
                           "Runnel does. The timeline says which.");
  }
  return cell;
}

Cell gain_cell(const std::optional<Timing>& before, const std::optional<Timing>& after) {
  if (!before || !after) return Cell::ratio({}, {});
  return {before->ms / after->ms, Cell::Form::Ratio, {}, qt(gain_text(before, after))};
}

Cell ratio_cell(const SessionState& state, const LayerGroup* group) {
  if (group == nullptr || !group->own) return Cell::ratio({}, {});
  Cell cell = gain_cell(group->peer.time, group->own);
  cell.tip = TaskModel::tr("Runnel takes %1, and ONNX Runtime %2.")
                 .arg(qt(timing_text(*group->own)), qt(timing_text(group->peer.time))) +
             together_text(state, *group);
  return cell;
}

Cell roofline_cell(const std::optional<RooflinePoint>& point) {
  Cell cell = Cell::number(point ? std::optional(point->share()) : std::nullopt, Cell::Form::Bar);
  if (point) cell.tip = qt(roofline_text(point));
  return cell;
}

}  // namespace

TaskModel::TaskModel()
    : RowsModel(
          {{tr("Layer"), false,
            tr("What a kernel computes. It is tuned once, however often the model runs it.")},
           {tr("Calls"), true, tr("How often one run of the model calls it.")},
           {tr("Share"), true, tr("Its calls times its best, over the sum of all kernels.")},
           {tr("Best"), true, tr("One call with its best schedule, timed alone.")},
           {tr("In a run"), true, tr("All its calls, each timed inside whole runs of the model.")},
           {tr("ONNX Runtime"), true,
            tr("The same nodes in ONNX Runtime, by its own profiler, which adds some microseconds to each "
               "kernel.")},
           {tr("Ratio"), true, tr("ONNX Runtime's time over Runnel's in a run. Above 1, Runnel is faster.")},
           {tr("Speed-up"), true, tr("The default schedule's time over the best's.")},
           {tr("Trials"), true, tr("The schedules that were tried.")},
           {tr("Of roof"), true,
            tr("The time that the operations it really does, or the bytes it really touches, need at the "
               "device's full rate, over the best.")}}) {}

void TaskModel::show(const Selection& selection) {
  const SessionState& state = selection.state();
  const SizeValues timed = nearest_timed_sizes(state.header(), selection.sizes());
  const std::vector<TaskFigures> figures = task_figures(state, timed);
  tasks_ = state.current_tasks();
  times_ = layer_times(state.tasks(), timelines_of(state, timed));
  Rows content;
  for (const size_t task : tasks_) {
    const TaskFigures& own = figures[task];
    const LayerGroup* group = times_.group_of(task);
    content.push_back({label_cell(state, task), Cell::whole(state.tasks()[task].count), share_cell(own),
                       Cell::time(own.best), Cell::time(times_.own[task]), peer_cell(state, group),
                       ratio_cell(state, group), gain_cell(own.untuned, own.best),
                       Cell::whole(state.progress(task).trials.size()),
                       roofline_cell(selection.roofline_point(task))});
  }
  set_rows(std::move(content));
}

std::optional<size_t> TaskModel::row_of(size_t task) const {
  const auto found = std::ranges::find(tasks_, task);
  if (found == tasks_.end()) return {};
  return found - tasks_.begin();
}

}  // namespace runnel::ui
