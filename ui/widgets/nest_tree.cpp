#include "ui/widgets/nest_tree.h"

#include <QHeaderView>
#include <QPainter>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QStyledItemDelegate>
#include <QTimer>
#include <algorithm>
#include <utility>

#include "sessions/analysis/time_shares.h"
#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

constexpr int kToneRole = Qt::UserRole;
constexpr int kShareRole = Qt::UserRole;

Tone tone_of(LoopKind kind) {
  switch (kind) {
    case LoopKind::Parallel:
    case LoopKind::Block: return Tone::Blue;
    case LoopKind::Vector: return Tone::Green;
    case LoopKind::Unrolled: return Tone::Orange;
    case LoopKind::Thread: return Tone::Purple;
    default: return Tone::Sky;
  }
}

/// Puts a badge around the first word of a row that has a tone.
class BadgePainter : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    QStyledItemDelegate::paint(painter, option, index);
    if (!index.data(kToneRole).isValid() || option.rect.isEmpty()) return;
    const QColor colour = colour_of(static_cast<Tone>(index.data(kToneRole).toInt()), option.palette);
    const QString word = index.data().toString().section(' ', 0, 0);
    const QFontMetricsF metrics(index.data(Qt::FontRole).value<QFont>());
    QRectF badge = QRectF(option.rect).adjusted(0.5, 1.5, 0, -1.5);
    badge.setWidth(std::min(metrics.horizontalAdvance(word) + 5, badge.width()));
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    painter->setPen(colour);
    painter->setBrush(with_alpha(colour, 45));
    painter->drawRoundedRect(badge, 4, 4);
    painter->restore();
  }

  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    return QStyledItemDelegate::sizeHint(option, index) + QSize(0, 4);
  }
};

/// A GPU's shared memory holds only what is staged there.
QString home_of(const OutlineRow& row, const Target& target) {
  const bool staged = std::ranges::all_of(row.touches, [](const Touch& touch) {
    return touch.scope == Scope::Shared || touch.scope == Scope::Register;
  });
  if (row.bytes() == 0) return QObject::tr("registers");
  for (const Cache& cache : target.caches()) {
    if (row.bytes() <= static_cast<double>(cache.bytes) && (staged || cache.name != "shared"))
      return qt(cache.name);
  }
  return QObject::tr("RAM");
}

/// A share of the time as a bar behind its figure.
class SharePainter : public QStyledItemDelegate {
 public:
  SharePainter(Tone tone, QObject* parent) : QStyledItemDelegate(parent), tone_(tone) {}

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    QStyledItemDelegate::paint(painter, option, index);
    QRectF bar = QRectF(option.rect).adjusted(2, 2, -2, -2);
    bar.setWidth(bar.width() * std::min(index.data(kShareRole).toDouble(), 1.0));
    painter->fillRect(bar, with_alpha(colour_of(tone_, option.palette), 80));
  }

 private:
  Tone tone_;
};

void show_share(QTreeWidgetItem* item, int column, std::optional<double> share) {
  item->setText(column, share >= kLeastShare ? qt(share_text(*share)) : QString());
  item->setData(column, kShareRole, share.value_or(0));
}

void show_row(QTreeWidgetItem* item, const OutlineRow& row, const Target& target) {
  const bool has_badge = row.kind && row.kind != LoopKind::Serial;
  QString footprint = row.touches.empty() ? QString() : home_of(row, target);
  if (row.bytes() > 0) footprint = qt(bytes_text(row.bytes())) + " · " + footprint;
  item->setText(NestTree::kText, qt(row.headline()));
  item->setToolTip(NestTree::kText, plain_tip(qt(row.headline())));
  item->setData(NestTree::kText, kToneRole, has_badge ? static_cast<int>(tone_of(*row.kind)) : QVariant());
  item->setText(NestTree::kExtent, row.kind ? QString::number(row.extent, 'f', 0) : QString());
  item->setText(NestTree::kFootprint, footprint);
  show_share(item, NestTree::kMeasured, row.measured_share);
  show_share(item, NestTree::kEstimated, row.estimated_share);
}

QTreeWidgetItem* blank_item() {
  auto* item = new QTreeWidgetItem;
  item->setFont(NestTree::kText, code_font());
  for (const int column :
       {NestTree::kExtent, NestTree::kFootprint, NestTree::kMeasured, NestTree::kEstimated})
    item->setData(column, Qt::TextAlignmentRole, QVariant::fromValue(Qt::AlignRight | Qt::AlignVCenter));
  return item;
}

}  // namespace

NestTree::NestTree() {
  setObjectName("nest");
  setHeaderLabels({tr("Loop"), tr("Extent"), tr("Footprint"), tr("Measured"), tr("Estimate")});
  headerItem()->setToolTip(
      kText, tr("The selected knob's loops are bold. Selecting a loop tints its lines of code."));
  headerItem()->setToolTip(kExtent, tr("Its iterations in a whole tile."));
  headerItem()->setToolTip(kFootprint,
                           tr("<p>The memory that one pass through the whole loop touches, and the fastest "
                              "memory that is large enough for it.</p>"));
  headerItem()->setToolTip(
      kMeasured,
      tr("<p>Its share of all threads' time, with all that it encloses. Profile measures it.</p>"));
  headerItem()->setToolTip(kEstimated, tr("The same share, as the cost model's prior estimates it."));
  setItemDelegateForColumn(kText, new BadgePainter(this));
  setItemDelegateForColumn(kMeasured, new SharePainter(Tone::Red, this));
  setItemDelegateForColumn(kEstimated, new SharePainter(Tone::Faint, this));
  setIndentation(8);
  setUniformRowHeights(true);
  setAlternatingRowColors(true);
  setMinimumSize(200, 70);
  header()->setStretchLastSection(false);
  header()->setSectionResizeMode(kText, QHeaderView::Stretch);
  // Columns that followed their contents would jump about during a drag.
  for (const auto& [column, widest] :
       {std::pair(kExtent, "000000"), std::pair(kFootprint, "000 KiB · shared"),
        std::pair(kMeasured, "Measured"), std::pair(kEstimated, "Estimate")})
    header()->resizeSection(column, fontMetrics().horizontalAdvance(widest) + 10);
  connect(this, &QTreeWidget::currentItemChanged, this, [this](const QTreeWidgetItem* current) {
    const auto found = std::ranges::find(items_, current, [](const auto& entry) { return entry.first; });
    if (!quiet_ && found != items_.end() && found->second->kind) emit loop_chosen(*found->second);
  });
}

void NestTree::resizeEvent(QResizeEvent* event) {
  QTreeWidget::resizeEvent(event);
  constexpr int kLettersWithFootprint = 60;
  setColumnHidden(kFootprint, width() < kLettersWithFootprint * fontMetrics().horizontalAdvance('0'));
}

void NestTree::fill(QTreeWidgetItem* parent, const std::vector<OutlineRow>& rows, const Target& target) {
  while (parent->childCount() > std::ssize(rows)) delete parent->child(parent->childCount() - 1);
  while (parent->childCount() < std::ssize(rows)) parent->addChild(blank_item());
  int position = 0;
  for (const OutlineRow& row : rows) {
    QTreeWidgetItem* item = parent->child(position++);
    items_.emplace_back(item, &row);
    show_row(item, row, target);
    fill(item, row.children, target);
  }
}

void NestTree::show_outline(std::vector<OutlineRow> outline, const Target& target) {
  const QScopedValueRollback quiet(quiet_, true);
  const auto name_of = [](const OutlineRow& row) { return row.kind ? row.key : row.text; };
  std::set<std::string> collapsed;
  for (const auto& [item, row] : items_) {
    if (item->childCount() > 0 && !item->isExpanded()) collapsed.insert(name_of(*row));
  }
  const int position = verticalScrollBar()->value();
  items_.clear();
  outline_ = std::move(outline);
  // The view would follow the current item as rows come and go.
  setAutoScroll(false);
  fill(invisibleRootItem(), outline_, target);
  for (const auto& [item, row] : items_) {
    if (item->childCount() > 0) item->setExpanded(!collapsed.contains(name_of(*row)));
  }
  setAutoScroll(true);
  executeDelayedItemsLayout();
  verticalScrollBar()->setValue(position);
}

void NestTree::show_selection(const std::string& key, const std::string& knob) {
  const QScopedValueRollback quiet(quiet_, true);
  QTreeWidgetItem* chosen = nullptr;
  for (const auto& [item, row] : items_) {
    QFont font = item->font(kText);
    font.setBold(row->knobs.contains(knob));
    item->setFont(kText, font);
    if (row->kind && row->key == key && chosen == nullptr) chosen = item;
  }
  const bool is_another = std::exchange(selected_, key) != key;
  const bool is_in_view = viewport()->rect().contains(visualItemRect(chosen).center());
  setAutoScroll(false);
  setCurrentItem(chosen);
  setAutoScroll(true);
  // A panel that is just being shown has not been laid out yet.
  if (is_another) {
    QTimer::singleShot(0, this, [this, is_in_view] {
      scrollToItem(currentItem(), is_in_view ? EnsureVisible : PositionAtCenter);
    });
  }
}

}  // namespace runnel::ui
