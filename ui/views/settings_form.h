#pragma once

#include <QTabWidget>

#include "sessions/tuning/settings.h"

namespace runnel::ui {

/// A field for each setting that has a tab. Each is named after its flag.
class SettingsForm : public QTabWidget {
  Q_OBJECT

 public:
  SettingsForm();

  TuneSettings settings() const;
  /// Those that have no field stay as they are given here.
  void show_settings(const TuneSettings& settings);

 signals:
  void edited();

 private:
  template <class Number>
  QWidget* field_for(const Setting& setting, Number TuneSettings::* field);
  QWidget* field_for_share(const Setting& setting, std::optional<double> TuneSettings::* field);
  QWidget* field_for(const Setting& setting, bool TuneSettings::* field);
  QWidget* field_for(const Setting& setting, std::string TuneSettings::* field);
  QWidget* field_for(const Setting& setting, std::vector<std::string> TuneSettings::* field);

  std::vector<std::function<void(TuneSettings&)>> readers_;
  std::vector<std::function<void(const TuneSettings&)>> writers_;
  TuneSettings shown_;
};

/// A field's text, as a shell would take a typed path.
std::string typed_path(const QString& text);

}  // namespace runnel::ui
