#include "ui/views/new_session_dialog.h"

#include <QComboBox>
#include <QDateTime>
#include <QDialogButtonBox>
#include <QDir>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QScrollArea>
#include <QSpinBox>

#include "engine/target/host_cpu.h"
#include "sessions/tuning/session.h"
#include "ui/models/text.h"
#include "ui/views/dimension_form.h"
#include "ui/views/settings_form.h"
#include "ui/widgets/dialogs.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {

constexpr int kTypingPauseMilliseconds = 200;

NewSessionDialog::NewSessionDialog(QWidget* parent)
    : QDialog(parent),
      tasks_(
          {{tr("Layer"), false, tr("A distinct kernel. It is tuned once, however often the model runs it.")},
           {tr("Count"), true, tr("How often one run of the model calls it.")},
           {tr("MFLOP"), true, tr("Millions of operations in one call.")}}),
      workload_(named<QLineEdit>("workload")),
      dimensions_(new DimensionForm),
      precision_(named<QComboBox>("precision")),
      target_(named<QComboBox>("target")),
      threads_(named<QSpinBox>("threads")),
      folder_(named<QLineEdit>("folder")),
      settings_(new SettingsForm),
      status_(plain_label("check")),
      details_(named<QPlainTextEdit>("details")),
      command_(named<QPlainTextEdit>("command")) {
  setWindowTitle(tr("New session"));
  resize(980, 540);
  status_->setWordWrap(true);
  command_->setReadOnly(true);
  command_->setTabChangesFocus(true);
  command_->setFont(code_font());
  command_->setFixedHeight(3 * fontMetrics().height() + 12);
  details_->setReadOnly(true);
  details_->setTabChangesFocus(true);
  details_->hide();
  auto* table = new TableView("preview", &tasks_, {0});
  table->set_placeholder(tr("The workload's tasks show here."));
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
  start_ = buttons->addButton(tr("&Start"), QDialogButtonBox::AcceptRole);
  start_->setObjectName("start");

  // A model may leave any number of sizes open, and each has a row.
  auto* entries = new QScrollArea;
  entries->setWidget(column({make_form(), settings_}, settings_));
  entries->setWidgetResizable(true);
  entries->setFrameShape(QFrame::NoFrame);
  entries->setFocusPolicy(Qt::NoFocus);

  auto* layout = new QVBoxLayout(this);
  layout->addWidget(
      split("new_session", Qt::Horizontal, {{entries, 6}, {column({status_, details_, table}, table), 5}}),
      1);
  layout->addWidget(titled(tr("The same on the command line"), command_));
  layout->addWidget(buttons);
  start_->setDefault(true);

  pause_.setSingleShot(true);
  pause_.setInterval(kTypingPauseMilliseconds);
  connect(buttons, &QDialogButtonBox::accepted, this, [this] {
    if (checked_request()) accept();
  });
  connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
  connect(workload_, &QLineEdit::textChanged, this, [this] {
    dimensions_->ask_for({});
    dimensions_known_ = false;
    suggest_folder();
  });
  connect(folder_, &QLineEdit::textChanged, this, &NewSessionDialog::on_edit);
  connect(dimensions_, &DimensionForm::edited, this, &NewSessionDialog::on_edit);
  connect(precision_, &QComboBox::currentIndexChanged, this, &NewSessionDialog::on_edit);
  connect(target_, &QComboBox::currentIndexChanged, this, &NewSessionDialog::on_edit);
  connect(threads_, &QSpinBox::valueChanged, this, &NewSessionDialog::on_edit);
  connect(settings_, &SettingsForm::edited, this, &NewSessionDialog::on_edit);
  connect(&pause_, &QTimer::timeout, this, &NewSessionDialog::check);
  connect(&jobs_, &Jobs::failed, this, &NewSessionDialog::show_fault);
  set_workload(qt(examples().front().workload));
}

QWidget* NewSessionDialog::make_form() {
  workload_->setPlaceholderText(tr("An ONNX model, an expression file, or an operator"));
  with_tip(workload_, tr("What to tune: a file, resnet18, or an operator such as dense:m=128,n=768,k=768."));
  with_tip(target_, tr("The device that the kernels are made for."));
  with_tip(threads_, tr("The kernels are tuned for this many threads."));
  with_tip(folder_, tr("Every trial is saved here as it ends."));
  with_tip(precision_,
           tr("What the products of a float32 model may round their operands to. Their sums stay float32."));
  precision_->addItem(tr("Exact, or that of the session that is resumed"));
  for (const std::string& name : std::span(precision_names()).subspan(1)) precision_->addItem(qt(name));
  target_->addItem(tr("Automatic: the GPU if there is one"), "auto");
  target_->addItem(tr("CPU"), "cpu");
  for (const std::string& name : host_cpu_targets())
    target_->addItem(tr("CPU, %1 alone").arg(qt(name).section(':', 1)), qt(name));
  target_->addItem(tr("NVIDIA GPU"), "cuda");
  for (const auto& [name, preset] : gpu_presets()) {
    target_->addItem(tr("%1: predict only, without the device").arg(qt(preset.name)), qt("cuda:" + name));
  }
  threads_->setRange(0, 1024);
  threads_->setSpecialValueText(tr("One for each full core"));
  QPushButton* browse = button("browse", tr("Open…"), tr("Chooses a model or an expression file."), [this] {
    ask_to_open(this, tr("Open a model"), tr("Models and expression files (*.onnx *.rnl)"),
                [this](const QString& path) { set_workload(path); });
  });
  QPushButton* choose = button(
      "choose", tr("Choose…"), tr("A folder that holds a session of this workload resumes it."), [this] {
        ask_for_folder(this, tr("Choose the session's folder"), [this](const QString& path) {
          folder_->setText(path);
          folder_->setModified(true);
        });
      });
  auto* holder = new QWidget;
  auto* form = new QFormLayout(holder);
  form->setContentsMargins({});
  form->addRow(label_for(workload_, tr("&Workload")), row({workload_, browse}, workload_));
  form->addRow(QString(), dimensions_);
  form->addRow(tr("&Target"), target_);
  form->addRow(tr("Prec&ision"), precision_);
  form->addRow(tr("CPU t&hreads"), threads_);
  form->addRow(label_for(folder_, tr("Session &folder")), row({folder_, choose}, folder_));
  return holder;
}

void NewSessionDialog::set_workload(const QString& workload) {
  workload_->clear();  // The same file may have other sizes by now.
  workload_->setText(workload);
}

void NewSessionDialog::suggest_folder() {
  on_edit();
  if (folder_->isModified()) return;
  // Exporters call every file model.onnx, so its folder says more.
  const QFileInfo file(workload_->text().trimmed().section(':', 0, 0));
  const QString name =
      file.completeBaseName() == "model" ? file.absoluteDir().dirName() : file.completeBaseName();
  folder_->setText(QDir::home().filePath("runnel-sessions/" + name +
                                         QDateTime::currentDateTime().toString("-yyyyMMdd-HHmmss")));
}

void NewSessionDialog::on_edit() {
  jobs_.drop();
  pause_.start();
  start_->setEnabled(true);
}

std::optional<SessionRequest> NewSessionDialog::checked_request() {
  try {
    return request();
  } catch (const InputError& error) {
    show_fault(qt(error.what()));
    return {};
  }
}

void NewSessionDialog::check() {
  // The session has started meanwhile, and loading the model again would disturb its timings.
  if (!isVisible()) return;
  set_alarm(status_, false);
  details_->hide();
  findChild<TableView*>()->show();
  status_->setText(tr("Checking…"));
  const std::optional<SessionRequest> typed = checked_request();
  if (!typed) return;
  const SessionRequest& wanted = *typed;
  command_->setPlainText(qt(command_line(wanted, settings())));
  if (!dimensions_known_) {
    return jobs_.start([workload = wanted.workload.value()] { return open_dimensions(workload); },
                       [this](const std::vector<std::string>& names) {
                         dimensions_known_ = true;
                         dimensions_->ask_for(names);
                         check();
                       });
  }
  // A session that is resumed knows its sizes.
  if (!dimensions_->missing().isEmpty() && !is_session(wanted.folder)) {
    return show_fault(
        tr("The workload leaves sizes open. Give the size of %1.").arg(dimensions_->missing().join(", ")));
  }
  jobs_.start([wanted, settings = settings()] { return header_for(wanted, settings); },
              [this](const SessionHeader& header) { show_tasks(header); });
}

void NewSessionDialog::show_tasks(const SessionHeader& header) {
  RowsModel::Rows rows;
  rows.reserve(header.tasks.size());
  for (const Task& task : header.tasks) {
    rows.push_back({Cell::text(task.label, task.name + "\n" + to_string(task.computation)),
                    Cell::whole(task.count), Cell::figure(task.flops / 1e6)});
  }
  tasks_.set_rows(std::move(rows));
  if (!settings().workers.empty()) {
    return status_->setText(
        tr("Ready for the workers. Start runs their commands, and asks them for their device."));
  }
  const QString verb =
      is_session(typed_path(folder_->text())) ? tr("Resumes the session on %1.") : tr("Ready for %1.");
  const QString notice =
      qt(precision_notice(header.workload.chosen_precision(), header.target, header.tasks));
  status_->setText((verb.arg(qt(header.target.description())) + " " + notice).trimmed());
}

void NewSessionDialog::show_fault(const QString& message) {
  const MessageParts parts = parts_of_message(message);
  tasks_.set_rows({});
  set_alarm(status_, true);
  status_->setText(parts.summary);
  details_->setPlainText(parts.details);
  details_->setVisible(!parts.details.isEmpty());
  findChild<TableView*>()->setVisible(details_->isHidden());
  start_->setEnabled(false);
}

SessionRequest NewSessionDialog::request() const {
  const QString target = target_->currentData().toString();
  return {typed_path(folder_->text()),
          Workload{typed_path(workload_->text()), dimensions_->sizes(),
                   precision_->currentIndex() == 0
                       ? std::nullopt
                       : std::optional(precision_named(precision_->currentText().toStdString())),
                   dimensions_->typical()},
          {target.toStdString(), threads_->value()},
          target.startsWith("cuda:")};
}

TuneSettings NewSessionDialog::settings() const { return settings_->settings(); }

}  // namespace runnel::ui
