#pragma once

#include "sessions/state.h"
#include "ui/models/table_model.h"

namespace runnel::ui {

/// One row for each task of a session, in the session's order.
class TaskModel : public RowsModel {
 public:
  enum ColumnId : uint8_t { kName, kCount, kTrials, kDefault, kBest, kSpeedUp, kShare, kRoofline };

  TaskModel();
  void show(const SessionState& state);
};

}  // namespace runnel::ui
