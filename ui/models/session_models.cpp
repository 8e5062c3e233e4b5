#include "ui/models/session_models.h"

#include <algorithm>
#include <utility>

#include "sessions/wording.h"

namespace runnel::ui {

TaskModel::TaskModel(const SessionController& session, QObject* parent)
    : TableModel({{tr("Task")},
                  {tr("Count"), true},
                  {tr("Trials"), true},
                  {tr("Default ms"), true},
                  {tr("Best ms"), true},
                  {tr("Speed-up"), true},
                  {tr("GFLOP/s"), true}},
                 parent),
      state_(session.state()) {
  connect(&session, &SessionController::about_to_open, this, [this] { beginResetModel(); });
  connect(&session, &SessionController::opened, this, [this] { endResetModel(); });
  connect(&session, &SessionController::updated, this, [this] { announce_new_values(); });
}

QVariant TaskModel::headerData(int section, Qt::Orientation orientation, int role) const {
  const QVariant plain = TableModel::headerData(section, orientation, role);
  const bool predicted =
      state_.header().predict_only && section >= kDefault && role == Qt::DisplayRole && plain.isValid();
  return predicted ? tr("%1\n(predicted)").arg(plain.toString()) : plain;
}

TableModel::Cell TaskModel::cell(size_t row, int column) const {
  const Task& task = state_.tasks()[row];
  const TaskProgress& progress = state_.progress(row);
  switch (column) {
    case kName: return text(task.name, task.name + "\n" + to_string(task.computation));
    case kCount: return whole(task.count);
    case kTrials: return whole(std::ssize(progress.trials));
    case kDefault: return figure(progress.default_ms);
    case kBest: return figure(progress.best_ms);
    case kSpeedUp:
      return {QString::fromStdString(speed_up_text(progress.default_ms, progress.best_ms)),
              progress.default_ms.value_or(0) / progress.best_ms.value_or(1)};
    default: return figure(gflops(task, progress.best_ms));
  }
}

TrialModel::TrialModel(const SessionController& session, QObject* parent)
    : TableModel({{tr("Trial"), true},
                  {tr("Measured ms"), true},
                  {tr("Predicted ms"), true},
                  {tr("Status")},
                  {tr("Origin")},
                  {tr("Sketch")}},
                 parent),
      state_(session.state()) {
  connect(&session, &SessionController::about_to_open, this, [this] { set_task(std::nullopt); });
  connect(&session, &SessionController::about_to_update, this, [this](const std::vector<int>& new_trials) {
    const int count = task_ ? new_trials[*task_] : 0;
    inserting_ = count > 0;
    if (inserting_) beginInsertRows({}, rows(), rows() + count - 1);
  });
  connect(&session, &SessionController::updated, this, [this] {
    if (std::exchange(inserting_, false)) endInsertRows();
  });
}

void TrialModel::set_task(std::optional<size_t> task) {
  beginResetModel();
  task_ = task;
  endResetModel();
}

const Trial& TrialModel::trial(size_t row) const {
  return state_.trials()[state_.progress(task_.value()).trials[row]];
}

std::optional<size_t> TrialModel::best_row() const {
  if (!task_) return {};
  const TaskProgress& progress = state_.progress(*task_);
  if (!progress.best) return {};
  return std::ranges::lower_bound(progress.trials, *progress.best) - progress.trials.begin();
}

TableModel::Cell TrialModel::cell(size_t row, int column) const {
  const Trial& shown = trial(row);
  switch (column) {
    case kNumber: return whole(static_cast<int64_t>(row) + 1);
    case kLatency: return figure(shown.result.latency_ms());
    case kPredicted: return figure(shown.predicted_ms);
    case kStatus: return text(status_name(shown.result.status), shown.result.message);
    case kOrigin: return text(shown.origin);
    default: return text(shown.sketch);
  }
}

}  // namespace runnel::ui
