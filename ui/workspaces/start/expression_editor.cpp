#include "ui/workspaces/start/expression_editor.h"

#include <QPainter>
#include <QRegularExpression>
#include <QSyntaxHighlighter>
#include <QTextBlock>

#include "engine/tensor/data_type.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

QString type_pattern() {
  QStringList names;
  for (const TypeFacts& facts : data_types()) {
    if (can_pass(facts.type)) names << QString::fromStdString(std::string(facts.name));
  }
  return R"(\b()" + names.join('|') + R"()\b)";
}

class ExpressionHighlighter : public QSyntaxHighlighter {
 public:
  explicit ExpressionHighlighter(QPlainTextEdit& editor)
      : QSyntaxHighlighter(editor.document()), editor_(editor) {}

 private:
  void highlightBlock(const QString& line) override {
    // Later rules paint over earlier ones.
    static const std::vector<std::pair<QRegularExpression, Tone>> rules{
        {QRegularExpression(R"(\b\d+(\.\d+)?([eE][-+]?\d+)?|\binf\b)"), Tone::Green},
        {QRegularExpression(R"(\b[A-Za-z_]\w*(?=\s*\())"), Tone::Purple},
        {QRegularExpression(R"(^\s*\w+(?=\s*(\[[^\]]*\])?\s*=(?!=)))"), Tone::Orange},
        {QRegularExpression(R"(^\s*(size|input|const|output)(?=\s+\w)|\b(for|else)\b)"), Tone::Blue},
        {QRegularExpression(type_pattern()), Tone::Blue},
        {QRegularExpression("#.*"), Tone::Faint},
    };
    for (const auto& [pattern, tone] : rules) {
      for (const QRegularExpressionMatch& match : pattern.globalMatch(line)) {
        setFormat(static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()),
                  colour_of(tone, editor_.palette()));
      }
    }
  }

  const QPlainTextEdit& editor_;
};

/// Where the word or the sign at a place starts and ends. At the end of a line, that is the last one before
/// it.
std::pair<int, int> word_at(const QString& source, text::Position at) {
  qsizetype line_start = 0;
  for (int line = 1; line < at.line; ++line) line_start = source.indexOf('\n', line_start) + 1;
  const QString line = source.mid(line_start).section('\n', 0, 0).section('#', 0, 0);
  static const QRegularExpression word(R"(\w+|\S)");
  std::pair<qsizetype, qsizetype> found{0, 0};
  for (const QRegularExpressionMatch& match : word.globalMatch(line)) {
    found = {match.capturedStart(), match.capturedEnd()};
    if (match.capturedEnd() >= at.column) break;
  }
  return {static_cast<int>(line_start + found.first), static_cast<int>(line_start + found.second)};
}

}  // namespace

ExpressionEditor::ExpressionEditor()
    : gutter_(new QWidget(this)), highlighter_(new ExpressionHighlighter(*this)) {
  setFont(code_font());
  setLineWrapMode(NoWrap);
  setTabChangesFocus(true);
  setAccessibleName(tr("The operator's text"));
  gutter_->installEventFilter(this);
  connect(this, &QPlainTextEdit::blockCountChanged, this, &ExpressionEditor::fit_gutter);
  connect(this, &QPlainTextEdit::updateRequest, gutter_, qOverload<>(&QWidget::update));
  fit_gutter();
}

void ExpressionEditor::mark_fault(std::optional<text::Position> at) {
  QList<QTextEdit::ExtraSelection> marks;
  if (at) {
    const auto [start, end] = word_at(toPlainText(), *at);
    QTextEdit::ExtraSelection mark{QTextCursor(document()), {}};
    mark.cursor.setPosition(start);
    mark.cursor.setPosition(end, QTextCursor::KeepAnchor);
    const QColor red = colour_of(Tone::Red, palette());
    mark.format.setUnderlineStyle(QTextCharFormat::WaveUnderline);
    mark.format.setUnderlineColor(red);
    mark.format.setBackground(with_alpha(red, 45));
    marks << mark;
  }
  setExtraSelections(marks);
  gutter_->update();
}

void ExpressionEditor::go_to_fault() {
  setFocus();
  if (extraSelections().isEmpty()) return;
  QTextCursor cursor = textCursor();
  cursor.setPosition(extraSelections().constFirst().cursor.selectionStart());
  setTextCursor(cursor);
}

void ExpressionEditor::changeEvent(QEvent* event) {
  QPlainTextEdit::changeEvent(event);
  if (event->type() == QEvent::PaletteChange) highlighter_->rehighlight();
}

void ExpressionEditor::resizeEvent(QResizeEvent* event) {
  QPlainTextEdit::resizeEvent(event);
  fit_gutter();
}

bool ExpressionEditor::eventFilter(QObject* watched, QEvent* event) {
  if (watched != gutter_ || event->type() != QEvent::Paint)
    return QPlainTextEdit::eventFilter(watched, event);
  paint_gutter();
  return true;
}

void ExpressionEditor::fit_gutter() {
  const int gutter_width = fontMetrics().horizontalAdvance(QString(" %1 ").arg(blockCount(), 2));
  if (viewportMargins().left() != gutter_width) setViewportMargins(gutter_width, 0, 0, 0);
  gutter_->setGeometry(contentsRect().left(), contentsRect().top(), gutter_width, contentsRect().height());
}

void ExpressionEditor::paint_gutter() {
  const int faulty = extraSelections().isEmpty() ? -1 : extraSelections().constFirst().cursor.blockNumber();
  QPainter painter(gutter_);
  painter.fillRect(gutter_->rect(), palette().alternateBase());
  painter.setFont(font());
  for (QTextBlock block = firstVisibleBlock(); block.isValid(); block = block.next()) {
    const double top = blockBoundingGeometry(block).translated(contentOffset()).top();
    if (top > gutter_->height()) break;
    painter.setPen(block.blockNumber() == faulty ? colour_of(Tone::Red, palette())
                                                 : palette().placeholderText().color());
    painter.drawText(
        QRectF(0, top, gutter_->width() - fontMetrics().averageCharWidth(), fontMetrics().height()),
        Qt::AlignRight, QString::number(block.blockNumber() + 1));
  }
}

}  // namespace runnel::ui
