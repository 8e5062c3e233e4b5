#pragma once

#include "ui/models/table_model.h"
#include "ui/pages/page.h"

namespace runnel::ui {

/// The examples, the recent sessions, and the way to a new one.
class StartPage : public Page {
  Q_OBJECT

 public:
  StartPage(Workbench& bench, QAction* new_session, QAction* open_session);

 signals:
  /// A workload, or a session's folder.
  void picked(const QString& argument);

 private:
  void refresh(Changes changes) override;
  QWidget* list_of(const char* name, RowsModel& model);

  RowsModel examples_;
  RowsModel recent_;
};

}  // namespace runnel::ui
