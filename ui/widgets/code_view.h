#pragma once

#include <QLineEdit>
#include <QPlainTextEdit>
#include <QSet>
#include <set>

namespace runnel::ui {

/// Read-only, highlighted text: loop nests, LLVM IR, assembly and CUDA.
class CodeView : public QPlainTextEdit {
  Q_OBJECT

 public:
  explicit CodeView(const char* name);

  /// Keeps the scroll position, so that two schedules are easy to compare.
  void show_text(const QString& text);

  /// Tints these lines, and brings the longest stretch of them into view unless one is there already.
  void mark_lines(const std::set<int>& lines);
  const std::set<int>& marked_lines() const { return marked_; }
  /// A field that finds its text here, and the next match at each Enter. Ctrl+F leads to it. The caller
  /// places it.
  QLineEdit* make_finder();

 protected:
  /// For each line in sight, before its text is drawn.
  virtual void paint_behind(QPainter& painter, const QTextBlock& block, const QRectF& line) const;
  void changeEvent(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

 private:
  /// Colouring thousands of lines at once would stall the window.
  void highlight_visible_lines();
  bool find_text(const QString& text, bool moves_on);

  std::set<int> marked_;  ///< Line numbers.
  int colouring_ = 0;  ///< A line that was highlighted since the palette last changed has this as its state.
};

}  // namespace runnel::ui
