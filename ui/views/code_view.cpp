#include "ui/views/code_view.h"

#include <QFontDatabase>
#include <QRegularExpression>
#include <QScrollBar>
#include <QSyntaxHighlighter>

#include "ui/views/theme.h"

namespace runnel::ui {
namespace {

class Highlighter : public QSyntaxHighlighter {
 public:
  explicit Highlighter(QPlainTextEdit* view) : QSyntaxHighlighter(view->document()), view_(view) {}

 protected:
  void highlightBlock(const QString& text) override {
    // Later rules paint over earlier ones.
    static const std::vector<std::pair<QRegularExpression, QColor Accents::*>> rules{
        {QRegularExpression(R"((?<![\w%.])\d+(\.\d+)?(e[-+]?\d+)?f?\b)"), &Accents::green},
        {QRegularExpression(R"(\b[a-z_]+_(task|cache|reg|panel|unroll|thread|virtual)\b)"), &Accents::orange},
        {QRegularExpression(
             R"(\b(for|if|else|peel|compute|prepare|define|br|ret|phi|load|store|call|const|void)\b)"),
         &Accents::blue},
        {QRegularExpression(R"(^(input|constant|output|workspace|packed|local|shared|register)\b)"),
         &Accents::blue},
        {QRegularExpression(R"(^\s*(parallel|unrolled|vector|blocks|threads|cooperative|barrier)\b|\b__\w+)"),
         &Accents::purple},
        {QRegularExpression(R"(^\s*(#|//).*|(^|\s); .*)"), &Accents::faint},
    };
    const Accents accents = accents_for(view_->palette());
    for (const auto& [pattern, colour] : rules) {
      for (const QRegularExpressionMatch& match : pattern.globalMatch(text)) {
        setFormat(static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()),
                  accents.*colour);
      }
    }
  }

 private:
  QPlainTextEdit* view_;
};

}  // namespace

CodeView::CodeView(const QString& name, QWidget* parent)
    : QPlainTextEdit(parent), highlighter_(new Highlighter(this)) {
  setObjectName(name);
  setReadOnly(true);
  setLineWrapMode(NoWrap);
  QFont fixed = QFontDatabase::systemFont(QFontDatabase::FixedFont);
  fixed.setStyleHint(QFont::TypeWriter);
  setFont(fixed);
}

void CodeView::show_text(const QString& text) {
  const int position = verticalScrollBar()->value();
  setPlainText(text);
  verticalScrollBar()->setValue(position);
}

void CodeView::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) highlighter_->rehighlight();
  QPlainTextEdit::changeEvent(event);
}

}  // namespace runnel::ui
