#pragma once

#include <QTabWidget>

#include "sessions/settings.h"

class QFormLayout;

namespace runnel::ui {

/// The budgets of a run, and how it searches.
class SettingsForm : public QTabWidget {
  Q_OBJECT

 public:
  SettingsForm();
  TuneSettings settings() const;

 signals:
  void edited();

 private:
  QFormLayout* add_tab(const QString& title);
  /// At its lowest, 0, the field reads `unset`.
  void add_number(const char* name, const QString& label, const QString& unset, const QString& tip,
                  std::function<void(TuneSettings&, int)> set);
  void add_path(const char* name, const QString& label, const QString& tip,
                std::function<void(TuneSettings&, const std::string&)> set);
  void add_search_tab();
  void add_workers_tab();

  QFormLayout* form_ = nullptr;  ///< Of the tab that is being filled.
  std::vector<std::function<void(TuneSettings&)>> readers_;
};

/// A field's text, as a shell would take a typed path.
std::string typed_path(const QString& text);

}  // namespace runnel::ui
