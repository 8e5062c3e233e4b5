#include "ui/views/settings_form.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDir>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QSpinBox>

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

std::string typed_path(const QString& text) {
  const QString bare = text.trimmed();
  return (bare.startsWith("~/") ? QDir::homePath() + bare.mid(1) : bare).toStdString();
}

// At its lowest, 0, the field says what holds without it.
template <class Number>
QWidget* SettingsForm::field_for(const Setting& setting, Number TuneSettings::* field) {
  auto* box = new QSpinBox;
  box->setRange(0, 99'999'999);
  box->setSpecialValueText(qt(setting.unset));
  connect(box, &QSpinBox::valueChanged, this, &SettingsForm::edited);
  readers_.emplace_back([box, field](TuneSettings& settings) {
    if (box->value() > 0) settings.*field = box->value();
  });
  return box;
}

QWidget* SettingsForm::field_for(const Setting& /*setting*/, bool TuneSettings::* field) {
  auto* box = new QCheckBox;
  box->setChecked(TuneSettings{}.*field);
  connect(box, &QCheckBox::toggled, this, &SettingsForm::edited);
  readers_.emplace_back([box, field](TuneSettings& settings) { settings.*field = box->isChecked(); });
  return box;
}

QWidget* SettingsForm::field_for(const Setting& setting, std::string TuneSettings::* field) {
  if (setting.choices.empty()) {
    auto* path = new QLineEdit;
    path->setPlaceholderText(qt(setting.meaning));
    connect(path, &QLineEdit::textChanged, this, &SettingsForm::edited);
    readers_.emplace_back(
        [path, field](TuneSettings& settings) { settings.*field = typed_path(path->text()); });
    return path;
  }
  auto* box = new QComboBox;
  for (const std::string& choice : setting.choices) box->addItem(qt(choice));
  box->setCurrentText(qt(TuneSettings{}.*field));
  connect(box, &QComboBox::currentIndexChanged, this, &SettingsForm::edited);
  readers_.emplace_back(
      [box, field](TuneSettings& settings) { settings.*field = box->currentText().toStdString(); });
  return box;
}

QWidget* SettingsForm::field_for(const Setting& setting, std::vector<std::string> TuneSettings::* field) {
  auto* lines = new QPlainTextEdit;
  lines->setPlaceholderText(tr("%1; one on each line").arg(qt(setting.meaning)));
  lines->setTabChangesFocus(true);
  connect(lines, &QPlainTextEdit::textChanged, this, &SettingsForm::edited);
  readers_.emplace_back([lines, field, is_path = setting.value_name != "COMMAND"](TuneSettings& settings) {
    for (const QString& line : lines->toPlainText().split('\n')) {
      if (!line.trimmed().isEmpty())
        (settings.*field).push_back(is_path ? typed_path(line) : line.trimmed().toStdString());
    }
  });
  return lines;
}

SettingsForm::SettingsForm() {
  std::map<std::string, QFormLayout*> tabs;
  for (const Setting& setting : all_settings()) {
    if (setting.tab.empty()) continue;
    if (!tabs.contains(setting.tab))
      tabs[setting.tab] = new QFormLayout(widget(addTab(new QWidget, qt(setting.tab))));
    QWidget* editor = std::visit([&](auto field) { return field_for(setting, field); }, setting.field);
    editor->setObjectName(qt(setting.flag));
    tabs[setting.tab]->addRow(qt(setting.label), with_tip(editor, qt(setting.meaning)));
  }
  constexpr int kOfferedSeconds = 60;
  findChild<QSpinBox*>("time")->setValue(kOfferedSeconds);
}

TuneSettings SettingsForm::settings() const {
  TuneSettings settings;
  for (const auto& read : readers_) read(settings);
  return settings;
}

}  // namespace runnel::ui
