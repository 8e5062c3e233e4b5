#include "ui/views/library_dialog.h"

#include <QCheckBox>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFileInfo>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>

#include "ui/models/text.h"
#include "ui/views/settings_form.h"
#include "ui/widgets/dialogs.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

void ask_for_library(QWidget* parent, const LibraryRequest& request,
                     const std::function<void(const LibraryRequest&)>& chosen) {
  auto* dialog = named<QDialog>("library_dialog", parent);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setWindowTitle(QObject::tr("Export a C library"));
  dialog->resize(680, 380);
  auto* folder = with_tip(named<QLineEdit>("library_folder", qt(request.folder)),
                          QObject::tr("It must be new, empty or an earlier export."));
  auto* name =
      with_tip(named<QLineEdit>("library_name", qt(request.name)),
               QObject::tr("Starts each file's name and each C name, as in libNAME.so and NAME_run."));
  auto* strict = with_tip(
      named<QCheckBox>("library_strict", QObject::tr("&Strict: refuse if a kernel has no measured schedule")),
      QObject::tr("Otherwise such a kernel takes the default schedule."));
  strict->setChecked(request.strict);
  auto* weights =
      with_tip(named<QPlainTextEdit>("library_weights"),
               QObject::tr("Replaces constants of the workload, such as an operator's made-up w."));
  weights->setPlaceholderText(
      QObject::tr("NAME=FILE, one on each line. An ONNX model brings its own weights, and needs none."));
  weights->setTabChangesFocus(true);
  for (const std::string& item : request.constants) weights->appendPlainText(qt(item));
  auto* sessions =
      with_tip(named<QPlainTextEdit>("library_sessions"),
               QObject::tr("They serve the kernels for which this session has found nothing faster."));
  sessions->setPlaceholderText(
      QObject::tr("The folders of earlier sessions on this device, one on each line."));
  sessions->setTabChangesFocus(true);
  for (const std::string& other : request.other_sessions) sessions->appendPlainText(qt(other));
  QPushButton* add_session = button(
      "library_add_session", QObject::tr("Add…"), QObject::tr("Adds a line for a session's folder."), [=] {
        ask_for_folder(dialog, QObject::tr("Choose a session"),
                       [=](const QString& path) { sessions->appendPlainText(path); });
      });
  QPushButton* choose =
      button("library_choose", QObject::tr("Choose…"), QObject::tr("Chooses the folder."), [=] {
        ask_for_folder(dialog, QObject::tr("Choose the library's folder"),
                       [=](const QString& path) { folder->setText(path); });
      });
  QPushButton* add =
      button("library_add", QObject::tr("Add…"),
             QObject::tr("Adds a line for a tensor file, with the file's name as the constant's."), [=] {
               ask_to_open(dialog, QObject::tr("Choose weights"), QObject::tr("Tensors (*.npy *.pb)"),
                           [=](const QString& path) {
                             weights->appendPlainText(QFileInfo(path).completeBaseName() + "=" + path);
                           });
             });
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
  QPushButton* write = buttons->addButton(QObject::tr("&Export"), QDialogButtonBox::AcceptRole);
  write->setObjectName("library_export");

  auto* form = new QFormLayout(dialog);
  form->addRow(label_for(folder, QObject::tr("&Folder")), row({folder, choose}, folder));
  form->addRow(QObject::tr("&Name"), name);
  form->addRow(label_for(weights, QObject::tr("&Weights")),
               row({weights, column({add, nullptr}, nullptr)}, weights));
  form->addRow(label_for(sessions, QObject::tr("&Other sessions")),
               row({sessions, column({add_session, nullptr}, nullptr)}, sessions));
  form->addRow(QString(), strict);
  form->addRow(buttons);
  write->setDefault(true);
  QObject::connect(folder, &QLineEdit::textChanged, write,
                   [=](const QString& text) { write->setEnabled(!text.trimmed().isEmpty()); });
  QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, &QDialog::accept);
  QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
  QObject::connect(dialog, &QDialog::accepted, parent, [=] {
    LibraryRequest typed{typed_path(folder->text()), name->text().trimmed().toStdString(),
                         strict->isChecked()};
    for (const QString& line : weights->toPlainText().split('\n')) {
      if (line.trimmed().isEmpty()) continue;
      typed.constants.push_back(line.contains('=') ? line.section('=', 0, 0).trimmed().toStdString() + "=" +
                                                         typed_path(line.section('=', 1))
                                                   : typed_path(line));
    }
    for (const QString& line : sessions->toPlainText().split('\n')) {
      if (!line.trimmed().isEmpty()) typed.other_sessions.push_back(typed_path(line));
    }
    chosen(typed);
  });
  dialog->open();
}

}  // namespace runnel::ui
