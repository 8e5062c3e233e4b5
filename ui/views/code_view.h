#pragma once

#include <QPlainTextEdit>

class QSyntaxHighlighter;

namespace runnel::ui {

/// Read-only, highlighted text: loop nests, formulas, LLVM IR and CUDA.
class CodeView : public QPlainTextEdit {
 public:
  explicit CodeView(const QString& name, QWidget* parent = nullptr);

  /// Keeps the scroll position, so that two schedules are easy to compare.
  void show_text(const QString& text);

 protected:
  void changeEvent(QEvent* event) override;

 private:
  QSyntaxHighlighter* highlighter_;
};

}  // namespace runnel::ui
