#include "ui/workspaces/start/operator_text.h"

#include <QFileInfo>
#include <QSettings>
#include <QStringDecoder>
#include <QUuid>

#include "engine/import/text/expression_file.h"
#include "engine/support/files.h"
#include "engine/support/text.h"

namespace runnel::ui {

constexpr const char* kUnsavedGroup = "unsaved_operators";

OperatorText::OperatorText(QString name, const QString& content) : name_(std::move(name)) {
  setObjectName("operator_text");
  setPlainText(content);
}

QString OperatorText::read(const QString& path) {
  const std::string file = path.toStdString();
  if (std::cmp_greater(QFileInfo(path).size(), kMaxExpressionBytes))
    throw InputError("'" + file + "' is no expression file: those have " + bytes_text(kMaxExpressionBytes) +
                     " at most");
  QStringDecoder decode(QStringDecoder::Utf8, QStringDecoder::Flag::Stateless);
  const std::string bytes = read_file(file);
  QString content = decode(QByteArrayView(bytes));
  if (decode.hasError()) throw InputError("'" + file + "' is not text in UTF-8; save it as UTF-8");
  return content;
}

OperatorText* OperatorText::open(const QString& path) {
  const QString content = read(path);
  auto* opened = new OperatorText({}, content);
  opened->adopt_file(path);
  return opened;
}

std::vector<OperatorText*> OperatorText::restore() {
  QSettings settings;
  settings.beginGroup(kUnsavedGroup);
  std::vector<OperatorText*> texts;
  for (const QString& key : settings.childKeys()) {
    const QVariantMap fields = settings.value(key).toMap();
    OperatorText* kept =
        texts.emplace_back(new OperatorText(fields["name"].toString(), fields["text"].toString()));
    kept->path_ = fields["path"].toString();
    kept->file_time_ = fields["file_time"].toDateTime();
    kept->key_ = key;
    kept->kept_text_ = kept->toPlainText();
    kept->document()->setModified(true);
  }
  return texts;
}

bool OperatorText::owns_file() const {
  const QFileInfo file(path_);
  return file.isFile() && file.lastModified() == file_time_;
}

void OperatorText::adopt_file(const QString& path) {
  const QFileInfo file(path);
  name_ = file.fileName();
  path_ = file.absoluteFilePath();
  file_time_ = file.lastModified();
}

void OperatorText::save(const QString& path) {
  write_file(path.toStdString(), toPlainText().toStdString());
  adopt_file(path);
  discard();
}

// Each version gets a new key. Two windows that both restored a text then both keep what is typed in them.
void OperatorText::keep() {
  if (is_unsaved() ? !key_.isEmpty() && toPlainText() == kept_text_ : key_.isEmpty()) return;
  QSettings settings;
  settings.beginGroup(kUnsavedGroup);
  if (!key_.isEmpty()) settings.remove(std::exchange(key_, {}));
  if (!is_unsaved()) return;
  key_ = QUuid::createUuid().toString(QUuid::Id128);
  kept_text_ = toPlainText();
  settings.setValue(
      key_, QVariantMap{{"name", name_}, {"path", path_}, {"file_time", file_time_}, {"text", kept_text_}});
}

void OperatorText::discard() {
  document()->setModified(false);
  keep();
}

}  // namespace runnel::ui
