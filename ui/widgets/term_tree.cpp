#include "ui/widgets/term_tree.h"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>
#include <QScopedValueRollback>
#include <QStyledItemDelegate>
#include <cmath>

#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

constexpr int kTermRowRole = Qt::UserRole;
constexpr int kTermFormulaRole = Qt::UserRole + 1;
constexpr int kTermShareRole = Qt::UserRole + 2;

size_t term_row_of(const QTreeWidgetItem* item) { return item->data(0, kTermRowRole).toULongLong(); }

/// The names from a root down to `item`.
QStringList names_down_to(const QTreeWidgetItem* item) {
  QStringList names;
  for (; item != nullptr; item = item->parent()) names.prepend(item->text(TermTree::kTerm));
  return names;
}

QString term_change_text(double ratio) {
  QString arrow = ratio > 1 ? "▲" : "▼";
  const double factor = std::max(ratio, 1 / ratio);
  if (!(ratio > 0 && factor < 99.5)) return arrow;
  if (factor >= 2) return QString("%1 %2x").arg(arrow).arg(factor, 0, 'g', 2);
  return QString("%1 %2%").arg(arrow).arg(100 * std::abs(ratio - 1), 0, 'f', 0);
}

/// Writes a term's formula faintly after its name, and draws a share as a bar.
class TermPainter : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    QStyledItemDelegate::paint(painter, option, index);
    const bool selected = option.state.testFlag(QStyle::State_Selected);
    if (const QVariant share = index.data(kTermShareRole); share.isValid()) {
      QRectF bar = QRectF(option.rect).adjusted(4, 3, 0, -3);
      bar.setWidth(bar.width() * std::clamp(share.toDouble(), 0.0, 1.0));
      painter->fillRect(bar, with_alpha(colour_of(selected ? Tone::White : Tone::Blue, option.palette), 60));
    }
    const QString formula = index.data(kTermFormulaRole).toString();
    if (formula.isEmpty()) return;
    const QFontMetrics& metrics = option.fontMetrics;
    const QRect room =
        option.rect.adjusted(metrics.horizontalAdvance(index.data().toString() + "  "), 0, 0, 0);
    if (room.width() < metrics.horizontalAdvance("= mmm")) return;
    painter->save();
    painter->setFont(option.font);
    painter->setPen(selected ? with_alpha(option.palette.highlightedText().color(), 190)
                             : option.palette.placeholderText().color());
    painter->drawText(room, Qt::AlignVCenter,
                      metrics.elidedText("= " + formula, Qt::ElideRight, room.width()));
    painter->restore();
  }

  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    return QStyledItemDelegate::sizeHint(option, index) + QSize(0, 3);
  }
};

}  // namespace

/// It reads its figures from the view as it is painted, so new ones cost only a repaint.
class TermTree::Item : public QTreeWidgetItem {
 public:
  Item(const TermTree& shown_in, size_t row, const std::string& owner)
      : QTreeWidgetItem(QStringList(qt(shown_in.tree_->name_of(row, owner)))), view_(shown_in), row_(row) {
    const TermRow& term = (*shown_in.tree_)[row];
    setData(kTerm, kTermRowRole, static_cast<qulonglong>(row));
    const QString formula = term.children.empty() ? QString() : qt(formula_text(*shown_in.tree_, row));
    setData(kTerm, kTermFormulaRole, formula);
    const QString equation = formula.isEmpty() ? text(kTerm) : text(kTerm) + " = " + formula;
    setToolTip(kTerm, plain_tip((equation + "\n" + qt(term.note)).trimmed()));
    setChildIndicatorPolicy(term.children.empty() ? DontShowIndicator : ShowIndicator);
  }

  QVariant data(int column, int role) const override {
    const TermRow& term = (*view_.tree_)[row_];
    if (role == Qt::ForegroundRole) return colour(column);
    if (column == kTerm || term.kind == TermRow::Kind::Group) return QTreeWidgetItem::data(column, role);
    const std::optional<double> weight = view_.figures_.weights[row_];
    if (role == Qt::TextAlignmentRole) return QVariant::fromValue(Qt::AlignRight | Qt::AlignVCenter);
    if (role == Qt::ToolTipRole && column != kWeight) return plain_tip(view_.figures_text(row_));
    if (role == kTermShareRole && column == kWeight && weight && term.is_time()) return *weight;
    if (role != Qt::DisplayRole) return {};
    if (column == kValue) return qt(value_text(view_.figures_.values[row_], term.term.unit));
    if (column == kWeight) return qt(weight_text(term, weight));
    const std::optional<double> change = view_.change_of(row_);
    return change ? term_change_text(*change) : QString();
  }

 private:
  QVariant colour(int column) const {
    const auto shade = [&](Tone tone) { return QVariant(QBrush(colour_of(tone, view_.palette()))); };
    const std::set<size_t>& broken = view_.figures_.broken;
    const bool holds_broken = !broken.empty() && row_ == view_.tree_->roots().back();
    if (column == kChange) return shade(view_.change_of(row_) > 1 ? Tone::Orange : Tone::Blue);
    if (holds_broken || broken.contains(row_)) return shade(Tone::Red);
    if (column == kTerm && (*view_.tree_)[row_].kind == TermRow::Kind::Knob) return shade(Tone::Green);
    return {};
  }

  const TermTree& view_;
  size_t row_;
};

TermTree::TermTree() {
  setObjectName("terms");
  setAccessibleName(tr("Terms of the prediction"));
  setHeaderLabels({tr("Term"), tr("Value"), tr("Change"), tr("Weight")});
  const QStringList tips{
      tr("Each term is a formula of those under it, down to the knobs. Selecting one marks its loop, or its "
         "knob. The key * opens the weightiest way down from the selected term."),
      tr("As the model estimates it for the draft. Nothing here is measured."),
      tr("Against the selected trial."),
      tr("For a time, its share of the prior. For anything else its sensitivity: by how many percent the "
         "prediction rises if this alone rises by 1%. Both count every place where the term is used.")};
  for (int column = 0; column < tips.size(); ++column) {
    headerItem()->setToolTip(column, plain_tip(tips[column]));
    if (column != kTerm)
      headerItem()->setData(column, Qt::TextAlignmentRole,
                            QVariant::fromValue(Qt::AlignRight | Qt::AlignVCenter));
  }
  setItemDelegate(new TermPainter(this));
  setIndentation(10);
  setUniformRowHeights(true);
  setAlternatingRowColors(true);
  setAllColumnsShowFocus(true);
  // Columns that fitted their content would jump while a knob is dragged.
  constexpr int kPadding = 12;
  header()->setStretchLastSection(false);
  header()->setSectionResizeMode(kTerm, QHeaderView::Stretch);
  for (const auto& [column, widest] :
       {std::pair{kValue, tr("8.88 M cycles")}, {kChange, tr("Change")}, {kWeight, tr("Weight")}})
    setColumnWidth(column, fontMetrics().horizontalAdvance(widest) + kPadding);
  connect(this, &QTreeWidget::itemExpanded, this, &TermTree::fill);
  connect(this, &QTreeWidget::currentItemChanged, this, [this](const QTreeWidgetItem* current) {
    if (!quiet_ && current != nullptr) emit term_chosen(term_row_of(current));
  });
}

void TermTree::show_terms(std::shared_ptr<const PredictionTree> tree, TermFigures figures,
                          std::vector<double> before) {
  const QScopedValueRollback quiet(quiet_, true);
  const bool is_new = tree != tree_;
  QList<QStringList> open;
  const QStringList selected = is_new ? names_down_to(currentItem()) : QStringList();
  if (is_new) {
    for (QTreeWidgetItemIterator item(this); *item != nullptr; ++item) {
      if ((*item)->isExpanded()) open.append(names_down_to(*item));
    }
    clear();
  }
  tree_ = std::move(tree);
  figures_ = std::move(figures);
  before_ = std::move(before);
  if (is_new) rebuild(open, selected);
  viewport()->update();
}

void TermTree::rebuild(const QList<QStringList>& open, const QStringList& selected) {
  for (const size_t root : tree_->roots()) addTopLevelItem(new Item(*this, root, {}));
  QTreeWidgetItem* current = nullptr;
  for (QTreeWidgetItem* item = topLevelItem(0); item != nullptr; item = itemBelow(item)) {
    const QStringList names = names_down_to(item);
    if (names == selected) current = item;
    if (open.contains(names)) open_item(item);
  }
  if (current != nullptr) return setCurrentItem(current);
  // The way leads through the prior to the statement that takes longest.
  const std::vector<size_t> way = tree_->weightiest_way(tree_->roots().front(), figures_);
  const auto statement =
      std::ranges::find_if(way, [&](size_t row) { return !(*tree_)[row].term.owner.empty(); });
  open_way(topLevelItem(0), std::span(way.begin(), statement == way.end() ? statement : statement + 1));
}

void TermTree::fill(QTreeWidgetItem* item) {
  if (item->childCount() > 0) return;
  const TermRow& row = (*tree_)[term_row_of(item)];
  QList<QTreeWidgetItem*> children;
  for (const size_t child : row.children) children.append(new Item(*this, child, row.term.owner));
  item->addChildren(children);
}

void TermTree::open_item(QTreeWidgetItem* item) {
  fill(item);
  item->setExpanded(true);
}

void TermTree::open_way(QTreeWidgetItem* item, std::span<const size_t> way) {
  open_item(item);
  for (const size_t next : way.subspan(1)) {
    const std::vector<size_t>& children = (*tree_)[term_row_of(item)].children;
    item = item->child(static_cast<int>(std::ranges::find(children, next) - children.begin()));
    open_item(item);
  }
  setCurrentItem(item);
}

std::optional<size_t> TermTree::current_term() const {
  if (currentItem() == nullptr) return {};
  return term_row_of(currentItem());
}

std::optional<double> TermTree::change_of(size_t row) const {
  constexpr double kLeastChange = 0.005;
  if (before_.empty()) return {};
  const double now = figures_.values[row], ratio = now / before_[row];
  const Unit unit = (*tree_)[row].term.unit;
  if (!(std::abs(ratio - 1) >= kLeastChange) || value_text(now, unit) == value_text(before_[row], unit))
    return {};
  return ratio;
}

QString TermTree::figures_text(size_t row) const {
  const Unit unit = (*tree_)[row].term.unit;
  QString now = qt(value_text(figures_.values[row], unit));
  if (!change_of(row)) return now;
  return tr("%1, and %2 in the trial").arg(now, qt(value_text(before_[row], unit)));
}

void TermTree::resizeEvent(QResizeEvent* event) {
  QTreeWidget::resizeEvent(event);
  // A scroll bar that appears changes only the width.
  if (event->size().height() != event->oldSize().height()) scrollToItem(currentItem());
}

void TermTree::keyPressEvent(QKeyEvent* event) {
  QTreeWidgetItem* item = currentItem();
  if (item != nullptr && event->key() == Qt::Key_Asterisk) {
    // Qt would open everything below it.
    open_way(item, tree_->weightiest_way(term_row_of(item), figures_));
  } else if (item != nullptr && event->matches(QKeySequence::Copy)) {
    QApplication::clipboard()->setText(
        QStringList{item->text(kTerm), item->data(kTerm, kTermFormulaRole).toString(), item->text(kValue),
                    item->text(kChange), item->text(kWeight)}
            .join('\t'));
  } else {
    QTreeWidget::keyPressEvent(event);
  }
}

}  // namespace runnel::ui
