#pragma once

#include <QDateTime>

#include "ui/workspaces/start/expression_editor.h"

namespace runnel::ui {

/// One operator in its editor. What was typed and is not saved stays in the user's settings, for the next
/// window.
class OperatorText : public ExpressionEditor {
 public:
  /// It has no file yet. `name` is the one that is suggested for it.
  OperatorText(QString name, const QString& content);
  ~OperatorText() override { keep(); }

  /// The text of an expression file. Throws `InputError` if it cannot be shown as it is.
  static QString read(const QString& path);
  /// Throws as `read` does.
  static OperatorText* open(const QString& path);
  /// Those that earlier windows kept.
  static std::vector<OperatorText*> restore();

  const QString& name() const { return name_; }
  /// Empty if it has no file.
  const QString& path() const { return path_; }
  bool is_unsaved() const { return document()->isModified(); }
  /// Whether it has a file that no other program has changed or removed.
  bool owns_file() const;

  /// Throws `InputError` or `SystemError`, and then the text is still kept.
  void save(const QString& path);
  /// Brings the settings up to date.
  void keep();
  void discard();

 private:
  void adopt_file(const QString& path);

  QString name_;
  QString path_;
  QDateTime file_time_;
  QString key_;  ///< In the settings; empty while nothing is kept.
  QString kept_text_;
};

}  // namespace runnel::ui
