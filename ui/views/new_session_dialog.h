#pragma once

#include <QDialog>

#include "sessions/log/records.h"
#include "sessions/tuning/settings.h"
#include "ui/models/jobs.h"
#include "ui/models/table_model.h"

class QComboBox;
class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QSpinBox;

namespace runnel::ui {

class DimensionForm;
class SettingsForm;

/// Asks what to tune, where, and for how long, and checks it as one types. It keeps its entries, so a refused
/// one can be corrected.
class NewSessionDialog : public QDialog {
  Q_OBJECT

 public:
  explicit NewSessionDialog(QWidget* parent = nullptr);

  void set_workload(const QString& workload);
  /// Suggests a fresh session folder, unless the user has typed one.
  void suggest_folder();
  /// Whether the entries are still being checked.
  bool busy() const { return pause_.isActive() || jobs_.busy(); }

  SessionRequest request() const;
  TuneSettings settings() const;

 private:
  QWidget* make_form();
  void on_edit();
  /// Shows what is wrong with a size that cannot be read.
  std::optional<SessionRequest> checked_request();
  void check();
  void show_tasks(const SessionHeader& header);
  void show_fault(const QString& message);

  RowsModel tasks_;
  QLineEdit* workload_;
  DimensionForm* dimensions_;
  QComboBox* precision_;
  QComboBox* target_;
  QSpinBox* threads_;
  QLineEdit* folder_;
  SettingsForm* settings_;
  QLabel* status_;
  QPlainTextEdit* details_;
  QPlainTextEdit* command_;
  QPushButton* start_ = nullptr;
  bool dimensions_known_ = false;  ///< Whether the workload was asked for its symbolic ones.
  QTimer pause_;
  Jobs jobs_;
};

}  // namespace runnel::ui
