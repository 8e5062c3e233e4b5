#pragma once

#include <QDialog>

#include "sessions/settings.h"

class QComboBox;
class QLineEdit;
class QSpinBox;

namespace runnel::ui {

/// Asks what to tune, where, and for how long. It keeps its entries, so a refused one can be corrected.
class NewSessionDialog : public QDialog {
  Q_OBJECT

 public:
  explicit NewSessionDialog(QWidget* parent = nullptr);

  void set_workload(const QString& workload);
  /// Suggests a fresh session folder, unless the user has typed one.
  void suggest_folder();

  /// Throws `InputError` for a malformed dimension.
  SessionRequest request() const;
  TuneSettings settings() const;

 private:
  void browse_for_model();
  void browse_for_folder();
  void on_workload_changed();

  QComboBox* examples_;
  QLineEdit* workload_;
  QLineEdit* dimensions_;
  QComboBox* target_;
  QSpinBox* threads_;
  QComboBox* search_;
  QSpinBox* seconds_;
  QLineEdit* folder_;
};

}  // namespace runnel::ui
