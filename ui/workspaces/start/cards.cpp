#include "ui/workspaces/start/cards.h"

#include <QHeaderView>
#include <QPainter>
#include <QStyledItemDelegate>

#include "ui/widgets/layouts.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

constexpr int kCardMargin = 8;

struct CardText {
  QString title;
  QString detail;
  Qt::Alignment side;
  bool is_bold;
};

void draw_card_text(QPainter& painter, const QRect& area, const CardText& text, const QColor& ink) {
  const auto draw = [&](const QString& line, const QRect& half, Qt::Alignment edge) {
    painter.drawText(half, static_cast<int>(text.side | edge),
                     painter.fontMetrics().elidedText(line, Qt::ElideRight, half.width()));
  };
  const int half = area.height() / 2;
  painter.save();
  painter.setPen(with_alpha(ink, 165));
  draw(text.detail, area.adjusted(0, half, 0, 0), Qt::AlignTop);
  QFont font = painter.font();
  font.setBold(text.is_bold);
  painter.setFont(font);
  painter.setPen(ink);
  draw(text.title, area.adjusted(0, 0, 0, -half), Qt::AlignBottom);
  painter.restore();
}

class CardCellPainter : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    QStyleOptionViewItem cell = option;
    initStyleOption(&cell, index);
    cell.text.clear();
    cell.widget->style()->drawControl(QStyle::CE_ItemViewItem, &cell, painter, cell.widget);
    const QString text = index.data().toString();
    const bool is_selected = cell.state.testFlag(QStyle::State_Selected);
    draw_card_text(*painter, cell.rect.adjusted(kCardMargin, 0, -kCardMargin, 0),
                   {text.section('\n', 0, 0), text.section('\n', 1),
                    cell.displayAlignment & Qt::AlignHorizontal_Mask, index.column() == 0},
                   cell.palette.color(is_selected ? QPalette::HighlightedText : QPalette::Text));
  }

  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    return option.fontMetrics.size(0, index.data().toString()) + QSize(2 * kCardMargin + 2, kCardMargin);
  }
};

}  // namespace

CardButton::CardButton(const char* name, const QIcon& icon, const QString& title, QString detail,
                       bool leading)
    : QPushButton(icon, title), detail_(std::move(detail)), leading_(leading) {
  setObjectName(name);
  setAttribute(Qt::WA_Hover);
  setCursor(Qt::PointingHandCursor);
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
  with_tip(this, detail_);
}

QSize CardButton::sizeHint() const {
  return {26 * fontMetrics().averageCharWidth(), 2 * fontMetrics().height() + 3 * kCardMargin};
}

void CardButton::paintEvent(QPaintEvent* /*event*/) {
  constexpr int kIconSide = 24;
  constexpr double kRadius = 7;
  const QColor accent = palette().color(QPalette::Active, QPalette::Highlight);
  const bool is_filled = leading_ && isEnabled();
  const bool is_lit = isEnabled() && (underMouse() || hasFocus());
  const QColor ground = is_filled ? accent.lighter(is_lit ? 112 : 100) : palette().base().color();
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(is_lit ? QPen(accent, 2) : QPen(with_alpha(palette().text().color(), 45), 1));
  painter.setBrush(ground.darker(isDown() ? 110 : 100));
  painter.drawRoundedRect(QRectF(rect()).adjusted(1, 1, -1, -1), kRadius, kRadius);

  const QRect picture(kCardMargin * 3 / 2, (height() - kIconSide) / 2, kIconSide, kIconSide);
  const QIcon::Mode plain = isEnabled() ? QIcon::Normal : QIcon::Disabled;
  icon().paint(&painter, picture, Qt::AlignCenter, is_filled ? QIcon::Selected : plain);
  draw_card_text(painter, rect().adjusted(picture.right() + kCardMargin * 3 / 2, 0, -kCardMargin, 0),
                 {text(), detail_, Qt::AlignLeft, true},
                 palette().color(is_filled ? QPalette::HighlightedText : QPalette::Text));
}

TableView* card_table(const char* name, TableModel* model, std::initializer_list<int> wide_columns) {
  auto* table = new TableView(name, model, wide_columns);
  table->setItemDelegate(new CardCellPainter(table));
  table->verticalHeader()->setDefaultSectionSize(2 * table->fontMetrics().height() + kCardMargin);
  return table;
}

Cell with_detail(Cell cell, const QString& detail) {
  cell.instead = cell.shown().simplified() + '\n' + detail.simplified();
  return cell;
}

}  // namespace runnel::ui
