#include "ui/widgets/code_view.h"

#include <QPainter>
#include <QRegularExpression>
#include <QScrollBar>
#include <QShortcut>
#include <QTextBlock>

#include "ui/widgets/layouts.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

QList<QTextLayout::FormatRange> formats_for(const QString& text, const QPalette& palette) {
  // Later rules paint over earlier ones.
  static const std::vector<std::pair<QRegularExpression, Tone>> rules{
      {QRegularExpression(R"((?<![\w%.])\d+(\.\d+)?(e[-+]?\d+)?f?\b)"), Tone::Green},
      {QRegularExpression(
           R"(\b(for|if|else|peel|let|compute|prepare|define|br|ret|phi|load|store|call|const|void|float|int|unsigned)\b)"),
       Tone::Blue},
      {QRegularExpression(R"(^(input|constant|output|workspace|packed|local|shared|register)\b|^\t[a-z]\w*)"),
       Tone::Blue},
      {QRegularExpression(
           R"(^\s*(parallel|unrolled|vector|blocks|threads|cooperative|pipelined|barrier)\b|\b__\w+|%[xyz]mm\d+)"),
       Tone::Purple},
      {QRegularExpression(R"(^\s*(#|//).*|(^|\s); .*|^\t\..*)"), Tone::Faint},
  };
  QList<QTextLayout::FormatRange> formats;
  for (const auto& [pattern, tone] : rules) {
    QTextCharFormat format;
    format.setForeground(colour_of(tone, palette));
    for (const QRegularExpressionMatch& match : pattern.globalMatch(text)) {
      formats.append(
          {static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()), format});
    }
  }
  return formats;
}

}  // namespace

CodeView::CodeView(const char* name) {
  setObjectName(name);
  setReadOnly(true);
  setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
  setLineWrapMode(NoWrap);
  setUndoRedoEnabled(false);
  // Code has no ligatures or kerning, and shaping would be most of the time that a new text takes.
  QFont plain = code_font();
  plain.setStyleStrategy(QFont::PreferNoShaping);
  setFont(plain);
  setTabStopDistance(4 * fontMetrics().horizontalAdvance(' '));
  connect(this, &QPlainTextEdit::updateRequest, this, &CodeView::highlight_visible_lines,
          Qt::QueuedConnection);
}

void CodeView::show_text(const QString& text) {
  const int position = verticalScrollBar()->value();
  marked_.clear();
  setPlainText(text);
  verticalScrollBar()->setValue(position);
  highlight_visible_lines();
}

void CodeView::mark_lines(const std::set<int>& lines) {
  constexpr int kGap = 4;  // The compiler mixes in a few instructions of other statements.
  marked_ = lines;
  viewport()->update();
  const int top = verticalScrollBar()->value();
  const auto next = lines.lower_bound(top);
  if (lines.empty() || (hasFocus() && next != lines.end() && *next < top + verticalScrollBar()->pageStep()))
    return;
  int start = 0, length = 0, longest = 0, wanted = 0, before = INT_MIN;
  for (const int line : lines) {
    if (std::exchange(before, line) < line - kGap) {
      start = line;
      length = 0;
    }
    if (++length <= longest) continue;
    longest = length;
    wanted = start;
  }
  verticalScrollBar()->setValue(wanted - 2);
}

QLineEdit* CodeView::make_finder() {
  auto* field = with_tip(named<QLineEdit>(qPrintable(objectName() + "_find")),
                         tr("Finds text in this pane. Enter goes to the next match. Ctrl+F"));
  field->setPlaceholderText(tr("Find"));
  field->setClearButtonEnabled(true);
  field->setFixedWidth(150);
  for (const bool moves_on : {false, true}) {
    const auto look = [this, field, moves_on] {
      QPalette colours;
      if (!find_text(field->text(), moves_on))
        colours.setColor(QPalette::Text, colour_of(Tone::Red, palette()));
      field->setPalette(colours);
    };
    moves_on ? connect(field, &QLineEdit::returnPressed, this, look)
             : connect(field, &QLineEdit::textChanged, this, look);
  }
  new QShortcut(
      QKeySequence::Find, this, field, [field] { field->setFocus(Qt::ShortcutFocusReason); },
      Qt::WidgetShortcut);
  return field;
}

bool CodeView::find_text(const QString& text, bool moves_on) {
  QTextCursor match =
      document()->find(text, moves_on ? textCursor().selectionEnd() : textCursor().selectionStart());
  if (match.isNull()) match = document()->find(text);
  if (!match.isNull()) setTextCursor(match);
  return text.isEmpty() || !match.isNull();
}

// Qt's extra selections would lay out every marked line, in sight or not.
void CodeView::paintEvent(QPaintEvent* event) {
  QPainter painter(viewport());
  for (QTextBlock block = firstVisibleBlock(); block.isValid(); block = block.next()) {
    const QRectF line = blockBoundingGeometry(block).translated(contentOffset());
    if (line.top() > event->rect().bottom()) break;
    paint_behind(painter, block, QRectF(0, line.top(), width(), line.height()));
  }
  painter.end();
  QPlainTextEdit::paintEvent(event);
}

void CodeView::paint_behind(QPainter& painter, const QTextBlock& block, const QRectF& line) const {
  if (marked_.contains(block.blockNumber()))
    painter.fillRect(line, with_alpha(colour_of(Tone::Orange, palette()), 40));
}

void CodeView::highlight_visible_lines() {
  QTextBlock block = firstVisibleBlock();
  std::optional<int> first_changed;
  int end = 0;
  for (int left = height() / fontMetrics().height() + 2; left > 0 && block.isValid();
       --left, block = block.next()) {
    if (block.userState() == colouring_) continue;
    block.setUserState(colouring_);
    block.layout()->setFormats(formats_for(block.text(), palette()));
    first_changed = first_changed.value_or(block.position());
    end = block.position() + block.length();
  }
  if (first_changed) document()->markContentsDirty(*first_changed, end - *first_changed);
}

void CodeView::changeEvent(QEvent* event) {
  QPlainTextEdit::changeEvent(event);
  if (event->type() != QEvent::PaletteChange) return;
  ++colouring_;
  highlight_visible_lines();
}

void CodeView::resizeEvent(QResizeEvent* event) {
  QPlainTextEdit::resizeEvent(event);
  highlight_visible_lines();
}

}  // namespace runnel::ui
