#include "ui/views/settings_form.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDir>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QSpinBox>
#include <cmath>

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

std::string typed_path(const QString& text) {
  const QString bare = text.trimmed();
  return (bare.startsWith("~/") ? QDir::homePath() + bare.mid(1) : bare).toStdString();
}

namespace {

constexpr int kLargestInField = 99'999'999;

/// A field holds whole numbers. A setting that it cannot show stays as it is until the field is changed.
template <class Number>
int in_field(const Number& number) {
  return static_cast<int>(std::clamp<double>(std::ceil(static_cast<double>(number)), 0, kLargestInField));
}
template <class Number>
int in_field(const std::optional<Number>& number) {
  return in_field(number.value_or(0));
}

}  // namespace

// At its lowest, 0, the field says what holds without it.
template <class Number>
QWidget* SettingsForm::field_for(const Setting& setting, Number TuneSettings::* field) {
  auto* box = new QSpinBox;
  box->setRange(0, kLargestInField);
  box->setSpecialValueText(qt(setting.unset));
  connect(box, &QSpinBox::valueChanged, this, &SettingsForm::edited);
  readers_.emplace_back([box, field](TuneSettings& settings) {
    if (box->value() != in_field(settings.*field))
      settings.*field = box->value() > 0 ? Number(box->value()) : Number();
  });
  writers_.emplace_back(
      [box, field](const TuneSettings& settings) { box->setValue(in_field(settings.*field)); });
  return box;
}

QWidget* SettingsForm::field_for_share(const Setting& setting, std::optional<double> TuneSettings::* field) {
  auto* box = new QDoubleSpinBox;
  box->setDecimals(4);
  box->setRange(0, 0.9);
  box->setSingleStep(0.005);
  box->setSpecialValueText(qt(setting.unset));
  connect(box, &QDoubleSpinBox::valueChanged, this, &SettingsForm::edited);
  readers_.emplace_back([box, field](TuneSettings& settings) {
    settings.*field = box->value() > 0 ? std::optional(box->value()) : std::nullopt;
  });
  writers_.emplace_back(
      [box, field](const TuneSettings& settings) { box->setValue((settings.*field).value_or(0)); });
  return box;
}

QWidget* SettingsForm::field_for(const Setting& /*setting*/, bool TuneSettings::* field) {
  auto* box = new QCheckBox;
  box->setChecked(TuneSettings{}.*field);
  connect(box, &QCheckBox::toggled, this, &SettingsForm::edited);
  readers_.emplace_back([box, field](TuneSettings& settings) { settings.*field = box->isChecked(); });
  writers_.emplace_back([box, field](const TuneSettings& settings) { box->setChecked(settings.*field); });
  return box;
}

QWidget* SettingsForm::field_for(const Setting& setting, std::string TuneSettings::* field) {
  if (setting.choices.empty()) {
    auto* path = new QLineEdit;
    path->setPlaceholderText(qt(setting.meaning));
    connect(path, &QLineEdit::textChanged, this, &SettingsForm::edited);
    readers_.emplace_back(
        [path, field](TuneSettings& settings) { settings.*field = typed_path(path->text()); });
    writers_.emplace_back(
        [path, field](const TuneSettings& settings) { path->setText(qt(settings.*field)); });
    return path;
  }
  auto* box = new QComboBox;
  for (const std::string& choice : setting.choices) box->addItem(qt(choice));
  box->setCurrentText(qt(TuneSettings{}.*field));
  connect(box, &QComboBox::currentIndexChanged, this, &SettingsForm::edited);
  readers_.emplace_back(
      [box, field](TuneSettings& settings) { settings.*field = box->currentText().toStdString(); });
  writers_.emplace_back(
      [box, field](const TuneSettings& settings) { box->setCurrentText(qt(settings.*field)); });
  return box;
}

QWidget* SettingsForm::field_for(const Setting& setting, std::vector<std::string> TuneSettings::* field) {
  auto* lines = new QPlainTextEdit;
  lines->setPlaceholderText(tr("%1; one on each line").arg(qt(setting.meaning)));
  lines->setTabChangesFocus(true);
  connect(lines, &QPlainTextEdit::textChanged, this, &SettingsForm::edited);
  readers_.emplace_back([lines, field, is_path = !setting.is_command()](TuneSettings& settings) {
    (settings.*field).clear();
    for (const QString& line : lines->toPlainText().split('\n')) {
      if (!line.trimmed().isEmpty())
        (settings.*field).push_back(is_path ? typed_path(line) : line.trimmed().toStdString());
    }
  });
  writers_.emplace_back([lines, field](const TuneSettings& settings) {
    lines->clear();
    for (const std::string& line : settings.*field) lines->appendPlainText(qt(line));
  });
  return lines;
}

SettingsForm::SettingsForm() {
  std::map<std::string, QFormLayout*> tabs;
  for (const Setting& setting : all_settings()) {
    if (setting.tab.empty()) continue;
    if (!tabs.contains(setting.tab))
      tabs[setting.tab] = new QFormLayout(widget(addTab(new QWidget, qt(setting.tab))));
    QWidget* editor =
        setting.value_name == "SHARE"
            ? field_for_share(setting, std::get<std::optional<double> TuneSettings::*>(setting.field))
            : std::visit([&](auto field) { return field_for(setting, field); }, setting.field);
    editor->setObjectName(qt(setting.flag));
    tabs[setting.tab]->addRow(qt(setting.label), with_tip(editor, qt(setting.meaning)));
  }
  constexpr int kOfferedSeconds = 60;
  findChild<QSpinBox*>("time")->setValue(kOfferedSeconds);
}

void SettingsForm::show_settings(const TuneSettings& settings) {
  shown_ = settings;
  for (const auto& write : writers_) write(settings);
}

TuneSettings SettingsForm::settings() const {
  TuneSettings settings = shown_;
  for (const auto& read : readers_) read(settings);
  return settings;
}

}  // namespace runnel::ui
