#include "ui/widgets/share_gutter.h"

#include <QPainter>
#include <QTextBlock>
#include <algorithm>

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {

ShareGutter::ShareGutter(CodeView* view) : view_(view) {
  setObjectName(view->objectName() + "_shares");
  setFont(code_font());
  setFixedWidth(fontMetrics().horizontalAdvance("100.0%") + 6);
  connect(view, &QPlainTextEdit::updateRequest, this, [this] { update(); });
}

void ShareGutter::show_shares(LineShares shares) {
  lines_ = std::move(shares);
  largest_ = lines_.shares.empty() ? 0 : std::ranges::max(lines_.shares);
  with_tip(this, lines_.is_by_instruction
                     ? QObject::tr("Each instruction's share of all threads' time. The wait for a slow "
                                   "instruction often counts for the one after it.")
                     : QObject::tr("Each statement's share of all threads' time, at its first line in view. "
                                   "A stripe marks its other lines."));
  setVisible(largest_ > 0);
  update();
}

void ShareGutter::paintEvent(QPaintEvent* /*event*/) {
  constexpr double kStripe = 3;
  QPainter painter(this);
  const QColor heat = colour_of(Tone::Red, palette());
  const int top = view_->viewport()->y();
  painter.setClipRect(0, top, width(), view_->viewport()->height());
  std::set<int> written;
  for (QTextBlock block = view_->cursorForPosition({0, 0}).block(); block.isValid(); block = block.next()) {
    const auto line = static_cast<size_t>(block.blockNumber());
    const QRect start = view_->cursorRect(QTextCursor(block));
    const QRectF cell(0, top + start.top(), width() - 2, start.height());
    if (line >= lines_.shares.size() || cell.top() > height()) break;
    const double share = lines_.shares[line];
    if (share == 0) continue;
    const bool is_first = written.insert(lines_.groups[line]).second;
    const double length = is_first ? std::max(cell.width() * share / largest_, 1.0) : kStripe;
    painter.fillRect(QRectF(cell.right() - length, cell.top() + 1, length, cell.height() - 2),
                     with_alpha(heat, 100));
    if (is_first)
      painter.drawText(cell.adjusted(0, 0, -2, 0), Qt::AlignRight | Qt::AlignVCenter, qt(share_text(share)));
  }
}

}  // namespace runnel::ui
