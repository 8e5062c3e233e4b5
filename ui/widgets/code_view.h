#pragma once

#include <QPlainTextEdit>
#include <QSet>

namespace runnel::ui {

/// Read-only, highlighted text: loop nests, LLVM IR, assembly and CUDA.
class CodeView : public QPlainTextEdit {
 public:
  explicit CodeView(const char* name);

  /// Keeps the scroll position, so that two schedules are easy to compare.
  void show_text(const QString& text);
  /// Tints the lines that `other` does not have, at any indentation.
  void mark_lines_not_in(const QString& other);

  const QSet<int>& marked_lines() const { return marked_; }

 protected:
  void changeEvent(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

 private:
  /// Colouring thousands of lines at once would stall the window.
  void highlight_visible_lines();

  QSet<int> marked_;   ///< Line numbers.
  int colouring_ = 0;  ///< A line that was highlighted since the palette last changed has this as its state.
};

}  // namespace runnel::ui
