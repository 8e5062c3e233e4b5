#pragma once

#include "ui/models/task_model.h"
#include "ui/pages/page.h"

namespace runnel::ui {

class GraphView;
class Plot;
class TableView;

/// The whole workload: its graph, its tasks, and its latency over time.
class OverviewPage : public Page {
 public:
  explicit OverviewPage(Workbench& bench);

 private:
  void refresh(Changes changes) override;

  TaskModel tasks_;
  QLabel* headline_;
  TableView* table_;
  GraphView* graph_;
  Plot* total_;
};

}  // namespace runnel::ui
