#include "ui/views/resume_dialog.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QVBoxLayout>

#include "ui/views/settings_form.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

void ask_how_to_resume(QWidget* parent, const std::optional<TuneSettings>& earlier,
                       const std::function<void(const TuneSettings&)>& chosen) {
  auto* dialog = named<QDialog>("resume_dialog", parent);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setWindowTitle(QDialog::tr("Resume"));
  auto* form = new SettingsForm;
  if (earlier) form->show_settings(*earlier);
  QLabel* note = wrapped_label("resume_note");
  note->setText(earlier ? QDialog::tr("These are the settings of the session's last run.")
                        : QDialog::tr("The session's log does not say with which settings it was tuned."));
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
  buttons->addButton(QDialog::tr("Resume"), QDialogButtonBox::AcceptRole)->setObjectName("resume_now");
  auto* layout = new QVBoxLayout(dialog);
  for (QWidget* part : std::initializer_list<QWidget*>{note, form, buttons}) layout->addWidget(part);
  QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, &QDialog::accept);
  QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
  QObject::connect(dialog, &QDialog::accepted, parent, [form, chosen] { chosen(form->settings()); });
  dialog->open();
}

}  // namespace runnel::ui
