#pragma once

#include <QPlainTextEdit>
#include <optional>

#include "engine/import/text/syntax.h"

class QSyntaxHighlighter;

namespace runnel::ui {

/// Edits the expression language, with colours and line numbers.
class ExpressionEditor : public QPlainTextEdit {
 public:
  ExpressionEditor();

  /// Underlines the word at that place, or nothing.
  void mark_fault(std::optional<text::Position> at);
  void go_to_fault();

 protected:
  void changeEvent(QEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  void fit_gutter();
  void paint_gutter();

  QWidget* gutter_;
  QSyntaxHighlighter* highlighter_;
};

}  // namespace runnel::ui
