#pragma once

#include "ui/models/trial_model.h"
#include "ui/pages/page.h"

class QMenu;

namespace runnel::ui {

class TableView;

/// The selected task's trials as a table.
class TrialsPage : public Page {
 public:
  TrialsPage(Workbench& bench, QMenu* exports);

 private:
  void refresh(Changes changes) override;

  TrialModel trials_;
  TableView* table_;
};

}  // namespace runnel::ui
