#pragma once

#include "ui/models/session_controller.h"
#include "ui/models/table_model.h"

namespace runnel::ui {

/// One row for each task of the session, in the session's order.
class TaskModel : public TableModel {
 public:
  enum ColumnId : uint8_t { kName, kCount, kTrials, kDefault, kBest, kSpeedUp, kGflops };

  explicit TaskModel(const SessionController& session, QObject* parent = nullptr);
  QVariant headerData(int section, Qt::Orientation orientation, int role = Qt::DisplayRole) const override;

 private:
  int rows() const override { return static_cast<int>(state_.tasks().size()); }
  Cell cell(size_t row, int column) const override;

  const SessionState& state_;
};

/// One row for each trial of one task, oldest first.
class TrialModel : public TableModel {
 public:
  enum ColumnId : uint8_t { kNumber, kLatency, kPredicted, kStatus, kOrigin, kSketch };

  explicit TrialModel(const SessionController& session, QObject* parent = nullptr);

  /// Opening a session clears the choice.
  void set_task(std::optional<size_t> task);
  std::optional<size_t> task() const { return task_; }
  const Trial& trial(size_t row) const;
  std::optional<size_t> best_row() const;
  bool predicted() const { return state_.header().predict_only; }

 private:
  int rows() const override { return task_ ? static_cast<int>(state_.progress(*task_).trials.size()) : 0; }
  Cell cell(size_t row, int column) const override;

  const SessionState& state_;
  std::optional<size_t> task_;
  bool inserting_ = false;
};

}  // namespace runnel::ui
