#include "ui/widgets/dialogs.h"

#include <QFileDialog>
#include <QMessageBox>
#include <QPushButton>

namespace runnel::ui {
namespace {

QFileDialog* chooser(QWidget* parent, const QString& title, const QString& filter,
                     const PathHandler& chosen) {
  auto* dialog = new QFileDialog(parent, title, {}, filter);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  QObject::connect(dialog, &QFileDialog::fileSelected, parent, chosen);
  return dialog;
}

QDialog* show_message(QMessageBox::Icon icon, QWidget* parent, const QString& title, const QString& message) {
  const MessageParts parts = parts_of_message(message);
  auto* box = new QMessageBox(icon, title, parts.summary, QMessageBox::Ok, parent);
  box->setDetailedText(parts.details);
  box->setEscapeButton(QMessageBox::Ok);
  box->setTextFormat(Qt::PlainText);
  box->setTextInteractionFlags(Qt::TextSelectableByMouse);
  box->setAttribute(Qt::WA_DeleteOnClose);
  box->open();
  return box;
}

}  // namespace

MessageParts parts_of_message(const QString& message) {
  constexpr int kMaxLines = 10;
  constexpr qsizetype kMaxLetters = 700;
  const QString lines = message.section("\n\n", 0, 0).section('\n', 0, kMaxLines - 1);
  if (lines.size() > kMaxLetters) return {lines.left(kMaxLetters) + "…", message};
  return {lines.trimmed(), message.mid(lines.size()).trimmed()};
}

void ask_for_folder(QWidget* parent, const QString& title, const PathHandler& chosen) {
  QFileDialog* dialog = chooser(parent, title, {}, chosen);
  dialog->setFileMode(QFileDialog::Directory);
  dialog->setOption(QFileDialog::ShowDirsOnly);
  dialog->open();
}

void ask_to_open(QWidget* parent, const QString& title, const QString& filter, const PathHandler& chosen) {
  QFileDialog* dialog = chooser(parent, title, filter + QObject::tr(";;All files (*)"), chosen);
  dialog->setFileMode(QFileDialog::ExistingFile);
  dialog->open();
}

void ask_to_save(QWidget* parent, const QString& title, const QString& suggestion,
                 const PathHandler& chosen) {
  const QString suffix = QFileInfo(suggestion).suffix();
  QFileDialog* dialog = chooser(parent, title, suffix.isEmpty() ? QString() : "*." + suffix, chosen);
  dialog->setAcceptMode(QFileDialog::AcceptSave);
  dialog->setDefaultSuffix(suffix);
  dialog->selectFile(suggestion);
  dialog->open();
}

void ask_to_confirm(QWidget* parent, const QString& title, const QString& question, const QString& yes,
                    const std::function<void()>& confirmed) {
  auto* box = new QMessageBox(QMessageBox::Question, title, question, QMessageBox::Cancel, parent);
  box->setTextFormat(Qt::PlainText);
  box->setAttribute(Qt::WA_DeleteOnClose);
  QPushButton* button = box->addButton(yes, QMessageBox::AcceptRole);
  button->setObjectName("confirm");
  box->setDefaultButton(QMessageBox::Cancel);
  QObject::connect(button, &QPushButton::clicked, parent, confirmed);
  box->open();
}

QDialog* show_error(QWidget* parent, const QString& title, const QString& message) {
  return show_message(QMessageBox::Critical, parent, title, message);
}

void show_news(QWidget* parent, const QString& title, const QString& message) {
  show_message(QMessageBox::Information, parent, title, message);
}

}  // namespace runnel::ui
