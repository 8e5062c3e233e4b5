#include "ui/views/new_session_dialog.h"

#include <QComboBox>
#include <QDateTime>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QSpinBox>

#include "engine/search/policy.h"
#include "engine/target/gpu_presets.h"

namespace runnel::ui {
namespace {

template <class Widget>
Widget* named(const char* name) {
  auto* widget = new Widget;
  widget->setObjectName(name);
  return widget;
}

QWidget* with_button(QLineEdit* field, const QString& text, const std::function<void()>& action) {
  auto* row = new QWidget;
  auto* button = new QPushButton(text);
  button->setAutoDefault(false);
  QObject::connect(button, &QPushButton::clicked, row, action);
  auto* layout = new QHBoxLayout(row);
  layout->setContentsMargins({});
  layout->addWidget(field, 1);
  layout->addWidget(button);
  row->setFocusProxy(field);
  return row;
}

/// What a shell would do for a typed path.
std::string typed_text(const QLineEdit* field) {
  const QString text = field->text().trimmed();
  return (text.startsWith("~/") ? QDir::homePath() + text.mid(1) : text).toStdString();
}

}  // namespace

NewSessionDialog::NewSessionDialog(QWidget* parent)
    : QDialog(parent),
      examples_(named<QComboBox>("examples")),
      workload_(named<QLineEdit>("workload")),
      dimensions_(named<QLineEdit>("dimensions")),
      target_(named<QComboBox>("target")),
      threads_(named<QSpinBox>("threads")),
      search_(named<QComboBox>("policy")),
      seconds_(named<QSpinBox>("seconds")),
      folder_(named<QLineEdit>("folder")) {
  setWindowTitle(tr("New session"));
  setMinimumWidth(620);
  for (const Example& example : examples()) {
    examples_->addItem(QString::fromStdString(example.title), QString::fromStdString(example.workload));
  }
  examples_->setPlaceholderText(tr("Your own workload"));
  workload_->setPlaceholderText(tr("An ONNX model, an expression file, or an operator"));
  dimensions_->setPlaceholderText(tr("For symbolic sizes, such as batch=1, length=128"));
  target_->addItem(tr("Automatic: the GPU if there is one"), "auto");
  target_->addItem(tr("CPU"), "cpu");
  target_->addItem(tr("NVIDIA GPU"), "cuda");
  for (const auto& [name, preset] : gpu_presets()) {
    target_->addItem(tr("%1: predict only, without the device").arg(QString::fromStdString(preset.name)),
                     QString::fromStdString("cuda:" + name));
  }
  threads_->setRange(0, 1024);
  threads_->setSpecialValueText(tr("All cores"));
  for (const std::string& name : policy_names()) search_->addItem(QString::fromStdString(name));
  seconds_->setRange(1, 7 * 24 * 3600);
  seconds_->setValue(static_cast<int>(kDefaultSeconds));
  seconds_->setSuffix(tr(" s"));

  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
  QPushButton* start = buttons->addButton(tr("&Start"), QDialogButtonBox::AcceptRole);
  start->setObjectName("start");

  auto* form = new QFormLayout(this);
  form->addRow(tr("&Example"), examples_);
  form->addRow(tr("&Workload"), with_button(workload_, tr("Open model…"), [this] { browse_for_model(); }));
  form->addRow(tr("&Dimensions"), dimensions_);
  form->addRow(tr("&Target"), target_);
  form->addRow(tr("CPU t&hreads"), threads_);
  form->addRow(tr("Se&arch"), search_);
  form->addRow(tr("T&ime"), seconds_);
  form->addRow(tr("Session &folder"), with_button(folder_, tr("Choose…"), [this] { browse_for_folder(); }));
  form->addRow(buttons);
  start->setDefault(true);

  connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
  connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
  connect(examples_, &QComboBox::activated, this,
          [this] { set_workload(examples_->currentData().toString()); });
  connect(workload_, &QLineEdit::textChanged, this, &NewSessionDialog::on_workload_changed);
  set_workload(examples_->itemData(0).toString());
}

void NewSessionDialog::set_workload(const QString& workload) { workload_->setText(workload); }

void NewSessionDialog::on_workload_changed() {
  examples_->setCurrentIndex(examples_->findData(workload_->text()));
  suggest_folder();
}

void NewSessionDialog::suggest_folder() {
  if (folder_->isModified()) return;
  // Exporters call every file model.onnx, so its folder says more.
  const QFileInfo file(workload_->text().trimmed().section(':', 0, 0));
  const QString name =
      file.completeBaseName() == "model" ? file.absoluteDir().dirName() : file.completeBaseName();
  folder_->setText(QDir::home().filePath("runnel-sessions/" + name +
                                         QDateTime::currentDateTime().toString("-yyyyMMdd-HHmmss")));
}

void NewSessionDialog::browse_for_model() {
  const QString path = QFileDialog::getOpenFileName(
      this, tr("Open a model"), {}, tr("Models and expression files (*.onnx *.rnl);;All files (*)"));
  if (!path.isEmpty()) set_workload(path);
}

void NewSessionDialog::browse_for_folder() {
  const QString path = QFileDialog::getExistingDirectory(this, tr("Choose the session's folder"));
  if (path.isEmpty()) return;
  folder_->setText(path);
  folder_->setModified(true);
}

SessionRequest NewSessionDialog::request() const {
  std::vector<std::string> items;
  const QString dimensions = dimensions_->text().replace(QRegularExpression(R"(\s*=\s*)"), "=");
  for (const QString& item : dimensions.split(QRegularExpression(R"([,\s]+)"), Qt::SkipEmptyParts)) {
    items.push_back(item.toStdString());
  }
  return {typed_text(folder_),
          Workload{typed_text(workload_), parse_dimensions(items)},
          {target_->currentData().toString().toStdString(), threads_->value()},
          target_->currentData().toString().startsWith("cuda:")};
}

TuneSettings NewSessionDialog::settings() const {
  return {.seconds = seconds_->value(), .search = search_->currentText().toStdString()};
}

}  // namespace runnel::ui
