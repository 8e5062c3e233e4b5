#include "ui/widgets/nest_tree.h"

#include <QHeaderView>
#include <QPainter>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QStyledItemDelegate>
#include <QTimer>

#include "engine/loops/print.h"
#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

constexpr int kToneRole = Qt::UserRole;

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

class BadgePainter : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    QStyledItemDelegate::paint(painter, option, index);
    if (!index.data(kToneRole).isValid()) return;
    const QColor colour = colour_of(static_cast<Tone>(index.data(kToneRole).toInt()), option.palette);
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    painter->setPen(colour);
    painter->setBrush(with_alpha(colour, 45));
    painter->drawRoundedRect(QRectF(option.rect).adjusted(2.5, 1.5, -2.5, -1.5), 5, 5);
    painter->restore();
  }

  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    return QStyledItemDelegate::sizeHint(option, index) + QSize(16, 4);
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
  return QObject::tr("memory");
}

}  // namespace

NestTree::NestTree() {
  setObjectName("nest");
  setHeaderLabels({tr("Loop"), tr("Kind"), tr("Extent"), tr("Footprint"), tr("Fits in")});
  headerItem()->setToolTip(
      kText, tr("The selected knob's loops are bold. Selecting a loop tints its lines of code."));
  headerItem()->setToolTip(kKind, tr("How it runs, unless it is a plain loop."));
  headerItem()->setToolTip(kExtent, tr("Its iterations in a whole tile."));
  headerItem()->setToolTip(kFootprint, tr("The memory that one pass through the whole loop touches."));
  headerItem()->setToolTip(kFits, tr("The fastest memory that is large enough for the footprint."));
  setItemDelegateForColumn(kKind, new BadgePainter(this));
  setIndentation(12);
  setUniformRowHeights(true);
  setAlternatingRowColors(true);
  header()->setStretchLastSection(false);
  header()->setSectionResizeMode(QHeaderView::ResizeToContents);
  header()->setSectionResizeMode(kText, QHeaderView::Stretch);
  connect(this, &QTreeWidget::currentItemChanged, this, [this](const QTreeWidgetItem* current) {
    for (const auto& [item, row] : items_) {
      if (!quiet_ && item == current && row->kind) emit loop_chosen(*row);
    }
  });
}

void NestTree::add_row(QTreeWidgetItem* parent, const OutlineRow& row, const Target& target) {
  auto* item = new QTreeWidgetItem(parent, {qt(row.text)});
  items_.emplace_back(item, &row);
  item->setFont(kText, code_font());
  item->setToolTip(kText, plain_tip(qt(row.text)));
  if (row.kind) item->setText(kExtent, QString::number(row.extent, 'f', 0));
  if (row.kind && row.kind != LoopKind::Serial) {
    item->setText(kKind, loop_word(*row.kind));
    item->setData(kKind, kToneRole, static_cast<int>(tone_of(*row.kind)));
  }
  if (!row.touches.empty()) {
    if (row.bytes() > 0) item->setText(kFootprint, qt(bytes_text(row.bytes())));
    item->setText(kFits, home_of(row, target));
  }
  for (const int column : {kKind, kFits}) item->setData(column, Qt::TextAlignmentRole, Qt::AlignCenter);
  for (const int column : {kExtent, kFootprint})
    item->setData(column, Qt::TextAlignmentRole, QVariant::fromValue(Qt::AlignRight | Qt::AlignVCenter));
  for (const OutlineRow& child : row.children) add_row(item, child, target);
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
  clear();
  outline_ = std::move(outline);
  // Filled apart from the view, which would otherwise lay itself out for each cell.
  QTreeWidgetItem root;
  for (const OutlineRow& row : outline_) add_row(&root, row, target);
  addTopLevelItems(root.takeChildren());
  expandAll();
  for (const auto& [item, row] : items_) {
    if (collapsed.contains(name_of(*row))) item->setExpanded(false);
  }
  verticalScrollBar()->setValue(position);
}

const OutlineRow* NestTree::loop_at(const Place& place) const {
  const OutlineRow* innermost = nullptr;
  for (const auto& [item, row] : items_) {
    if (row->encloses(place)) innermost = row;
  }
  return innermost;
}

const OutlineRow* NestTree::show_selection(const std::string& key, const std::string& knob) {
  const QScopedValueRollback quiet(quiet_, true);
  std::pair<QTreeWidgetItem*, const OutlineRow*> chosen;
  int best_match = 0;
  const auto found = std::ranges::find_if(items_, [](const auto& entry) { return entry.second->is_hot; });
  const OutlineRow* hot = found == items_.end() ? nullptr : found->second;
  for (const auto& [item, row] : items_) {
    const bool of_knob = row->knobs.contains(knob);
    if (item->font(kText).bold() != of_knob) {
      QFont font = item->font(kText);
      font.setBold(of_knob);
      item->setFont(kText, font);
    }
    const bool is_named = row->key == key && (of_knob || row->knobs.empty());
    // Of a knob's loops, the one around the hot loop or inside it says most.
    const bool is_in_hot_path =
        hot != nullptr && std::ranges::any_of(hot->labels, [&](const std::string& label) {
          return row->labels.contains(label);
        });
    const int match = !row->kind                         ? 0
                      : key.empty() && row->is_hot       ? 6
                      : is_named                         ? 4 + (item == currentItem() ? 1 : 0)
                      : of_knob && !row->touches.empty() ? 2 + (is_in_hot_path ? 1 : 0)
                                                         : 1;
    if (match <= best_match) continue;
    best_match = match;
    chosen = {item, row};
  }
  const bool is_in_view = viewport()->rect().contains(visualItemRect(chosen.first).center());
  setCurrentItem(chosen.first);
  // A page that is just being shown has not been laid out yet.
  QTimer::singleShot(0, this, [this, is_in_view] {
    scrollToItem(currentItem(), is_in_view ? EnsureVisible : PositionAtCenter);
  });
  return chosen.second;
}

}  // namespace runnel::ui
