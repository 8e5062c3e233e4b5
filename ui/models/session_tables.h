#pragma once

#include "sessions/log/state.h"
#include "ui/models/selection.h"
#include "ui/models/table_model.h"

namespace runnel::ui {

/// One row for each trial of the selected task, oldest first.
class TrialModel : public TableModel {
 public:
  enum ColumnId : uint8_t {
    kNumber,
    kStanding,
    kLatency,
    kInterval,
    kPredicted,
    kForecast,
    kSeconds,
    kOrigin,
    kStatus,
    kSchedule
  };

  explicit TrialModel(const Selection& selection);

  /// Takes in the changes since the last call.
  void catch_up(Changes changes);
  /// By position, from the session's present model.
  void set_predictions(std::map<size_t, double> predicted_ms);
  /// Between a row and a position in the session's trials.
  size_t position_at(size_t row) const { return positions_[row]; }
  std::optional<size_t> row_of(size_t position) const;

 private:
  int rows() const override { return static_cast<int>(positions_.size()); }
  Cell cell(size_t row, int column) const override;

  const Selection& selection_;
  std::vector<size_t> positions_;
  std::map<size_t, double> predicted_ms_;
};

}  // namespace runnel::ui
