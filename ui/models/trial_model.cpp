#include "ui/models/session_tables.h"

#include <algorithm>

namespace runnel::ui {

TrialModel::TrialModel(const Selection& selection)
    : TableModel({{tr("Trial"), true, tr("Its number in the session's log.")},
                  {tr("Retimed ms"), true,
                   tr("From its last undisturbed race against other trials, which decides the best.")},
                  {tr("First ms"), true, tr("The median of its samples, when it was first timed.")},
                  {tr("Interval"), true,
                   tr("Of that first timing. It holds the true median with 95% confidence. Under six "
                      "samples, it is their range.")},
                  {tr("Predicted ms"), true,
                   tr("By the session's cost model as it is now. It is worked out for the latest trials.")},
                  {tr("Forecast ms"), true,
                   tr("What the cost model expected before this trial, when it knew less.")},
                  {tr("At s"), true, tr("The seconds of tuning before it ended.")},
                  {tr("Origin"), false, tr("What proposed it.")},
                  {tr("Status"), false, tr("Whether it compiled, ran and gave the right result.")},
                  {tr("Schedule, or why it failed"), false, tr("The sketch, and the value of each knob.")}}),
      selection_(selection) {}

void TrialModel::catch_up(Changes changes) {
  const std::vector<size_t>& all = selection_.progress().trials;
  if (changes.testAnyFlags(kSession | kTask)) {
    beginResetModel();
    positions_ = all;
    predicted_ms_.clear();
    endResetModel();
  } else if (all.size() > positions_.size()) {
    beginInsertRows({}, rows(), static_cast<int>(all.size()) - 1);
    positions_.insert(positions_.end(), all.begin() + rows(), all.end());
    endInsertRows();
  }
}

void TrialModel::set_predictions(std::map<size_t, double> predicted_ms) {
  predicted_ms_ = std::move(predicted_ms);
  if (!predicted_ms_.empty()) {
    const auto first = static_cast<int>(row_of(predicted_ms_.begin()->first).value_or(0));
    emit dataChanged(index(first, kStanding), index(rows() - 1, kPredicted));
  }
}

std::optional<size_t> TrialModel::row_of(size_t position) const {
  const auto found = std::ranges::lower_bound(positions_, position);
  if (found == positions_.end() || *found != position) return {};
  return found - positions_.begin();
}

Cell TrialModel::cell(size_t row, int column) const {
  // Another session has opened, and `catch_up` is still to come.
  if (positions_[row] >= selection_.state().trials().size()) return {};
  const Trial& trial = selection_.state().trials()[positions_[row]];
  const Measurement& result = trial.result;
  switch (column) {
    case kNumber: return Cell::whole(trial.id);
    case kLatency: return Cell::figure(result.latency_ms());
    case kInterval:
      return Cell::text(result.samples_ms.empty() ? "-" : interval_text(median_interval(result.samples_ms)));
    case kStanding:
      return Cell::figure(selection_.state().was_raced(positions_[row])
                              ? selection_.state().standing_ms(positions_[row])
                              : std::nullopt);
    case kPredicted:
      return Cell::figure(predicted_ms_.contains(positions_[row])
                              ? std::optional(predicted_ms_.at(positions_[row]))
                              : std::nullopt);
    case kForecast: return Cell::figure(trial.predicted_ms);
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
