#include "ui/models/session_tables.h"

#include <algorithm>

namespace runnel::ui {

TrialModel::TrialModel(const Workbench& bench)
    : TableModel({{tr("Trial"), true, tr("Its number in the session's log.")},
                  {tr("Measured ms"), true, tr("The median of its samples.")},
                  {tr("Interval"), true,
                   tr("Holds the true median with 95% confidence. Under six samples, it is their range.")},
                  {tr("Predicted ms"), true, tr("By the cost model, as it was before this trial.")},
                  {tr("At s"), true, tr("The seconds of tuning before it ended.")},
                  {tr("Origin"), false, tr("What proposed it.")},
                  {tr("Status")},
                  {tr("Schedule, or why it failed")}}),
      bench_(bench) {}

void TrialModel::catch_up(Changes changes) {
  const std::vector<size_t>& all = bench_.progress().trials;
  if (changes.testAnyFlags(kSession | kTask)) {
    beginResetModel();
    positions_ = all;
    endResetModel();
  } else if (all.size() > positions_.size()) {
    beginInsertRows({}, rows(), static_cast<int>(all.size()) - 1);
    positions_.insert(positions_.end(), all.begin() + rows(), all.end());
    endInsertRows();
  }
}

std::optional<size_t> TrialModel::row_of(size_t position) const {
  const auto found = std::ranges::lower_bound(positions_, position);
  if (found == positions_.end() || *found != position) return {};
  return found - positions_.begin();
}

Cell TrialModel::cell(size_t row, int column) const {
  // Another session has opened, and `catch_up` is still to come.
  if (positions_[row] >= bench_.state().trials().size()) return {};
  const Trial& trial = bench_.state().trials()[positions_[row]];
  const Measurement& result = trial.result;
  switch (column) {
    case kNumber: return Cell::whole(trial.id);
    case kLatency: return Cell::figure(result.latency_ms());
    case kInterval:
      return Cell::text(result.samples_ms.empty() ? "-" : interval_text(median_interval(result.samples_ms)));
    case kPredicted: return Cell::figure(trial.predicted_ms);
    case kSeconds: return Cell::figure(trial.elapsed_s);
    case kOrigin: return Cell::text(trial.origin);
    case kStatus: return Cell::text(status_name(result.status), result.message);
    default: {
      const std::string schedule = schedule_text({trial.sketch, trial.knobs});
      return Cell::text(trial.figure_ms() ? schedule : result.message, schedule + "\n" + result.message);
    }
  }
}

}  // namespace runnel::ui
