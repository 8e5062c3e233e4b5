#pragma once

#include "sessions/analysis/layer_times.h"
#include "ui/models/selection.h"
#include "ui/models/table_model.h"

namespace runnel::ui {

/// One row for each task that the model runs, in the session's order and at the selection's sizes.
class TaskModel : public RowsModel {
 public:
  enum ColumnId : uint8_t {
    kLabel,
    kCount,
    kShare,
    kBest,
    kInRun,
    kPeer,
    kRatio,
    kSpeedUp,
    kTrials,
    kRoofline
  };

  TaskModel();
  void show(const Selection& selection);

  size_t task_at(size_t row) const { return tasks_.at(row); }
  /// Nothing for a superseded task.
  std::optional<size_t> row_of(size_t task) const;
  /// Those that the rows show.
  const LayerTimes& times() const { return times_; }

 private:
  std::vector<size_t> tasks_;
  LayerTimes times_;
};

}  // namespace runnel::ui
