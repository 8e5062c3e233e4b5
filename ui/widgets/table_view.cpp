#include "ui/widgets/table_view.h"

#include <QHeaderView>
#include <QPainter>
#include <QScopedValueRollback>
#include <QStyledItemDelegate>
#include <QTimer>

#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

class CellPainter : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    QStyledItemDelegate::paint(painter, option, index);
    const QVariant share = index.data(TableModel::kBarRole);
    if (!share.isValid()) return;
    QRectF bar = QRectF(option.rect).adjusted(8, 3, 0, -3);
    bar.setWidth(bar.width() * std::clamp(share.toDouble(), 0.0, 1.0));
    const bool selected = option.state.testFlag(QStyle::State_Selected);
    painter->fillRect(bar, with_alpha(colour_of(selected ? Tone::White : Tone::Blue, option.palette), 60));
  }

  // The columns are fitted after each change, and the inherited hint lays every cell's text out in full.
  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    constexpr int kMargins = 15;
    QStyleOptionViewItem cell = option;
    initStyleOption(&cell, index);
    return {cell.fontMetrics.horizontalAdvance(cell.text) + kMargins, cell.fontMetrics.height()};
  }

 protected:
  // Keeps a text clear of the right-aligned number before it.
  void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
    QStyledItemDelegate::initStyleOption(option, index);
    if (index.column() > 0 && !option->displayAlignment.testFlag(Qt::AlignRight))
      option->text.prepend(TableModel::kIndent);
  }
};

}  // namespace

void TableView::Proxy::set_words(const QStringList& words) {
  words_ = words;
  invalidate();
}

bool TableView::Proxy::filterAcceptsRow(int row, const QModelIndex& parent) const {
  if (words_.isEmpty()) return true;
  QString cells;
  for (int column = 0; column < sourceModel()->columnCount(); ++column) {
    cells += sourceModel()->index(row, column, parent).data().toString() + ' ';
  }
  return std::ranges::all_of(words_,
                             [&](const QString& word) { return cells.contains(word, Qt::CaseInsensitive); });
}

TableView::TableView(const char* name, TableModel* model, std::initializer_list<int> wide_columns) {
  setObjectName(name);
  proxy_.setSourceModel(model);
  proxy_.setSortRole(TableModel::kSortRole);
  setModel(&proxy_);
  setItemDelegate(new CellPainter(this));

  setSelectionBehavior(SelectRows);
  setSelectionMode(SingleSelection);
  setAlternatingRowColors(true);
  setShowGrid(false);
  setWordWrap(false);
  setTabKeyNavigation(false);
  verticalHeader()->hide();
  verticalHeader()->setDefaultSectionSize(fontMetrics().height() * 3 / 2);
  QHeaderView* header = horizontalHeader();
  header->setHighlightSections(false);
  header->setResizeContentsPrecision(40);
  header->setSectionResizeMode(QHeaderView::ResizeToContents);
  for (const int wide : wide_columns) header->setSectionResizeMode(wide, QHeaderView::Stretch);
  header->setSortIndicator(-1, Qt::AscendingOrder);
  header->setSortIndicatorClearable(true);
  setSortingEnabled(true);
  connect(selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] {
    if (const std::optional<size_t> row = selected(); row && !quiet_) emit chosen(*row);
  });
}

void TableView::select(std::optional<size_t> row) {
  if (row == selected()) return;
  const QScopedValueRollback quiet(quiet_, true);
  setCurrentIndex(row ? proxy_.mapFromSource(proxy_.sourceModel()->index(static_cast<int>(*row), 0))
                      : QModelIndex());
  // A page that is just being shown has not been laid out yet.
  QTimer::singleShot(0, this, [this] { scrollTo(currentIndex()); });
}

std::optional<size_t> TableView::selected() const {
  const QModelIndexList rows = selectionModel()->selectedRows();
  if (rows.isEmpty()) return {};
  return proxy_.mapToSource(rows.front()).row();
}

void TableView::filter(const QString& words) {
  const QScopedValueRollback quiet(quiet_, true);
  proxy_.set_words(words.split(' ', Qt::SkipEmptyParts));
}

void TableView::set_placeholder(const QString& text) {
  placeholder_ = text;
  viewport()->update();
}

void TableView::paintEvent(QPaintEvent* event) {
  QTableView::paintEvent(event);
  if (proxy_.rowCount() > 0) return;
  QPainter painter(viewport());
  painter.setPen(palette().placeholderText().color());
  painter.drawText(
      viewport()->rect().adjusted(12, 0, -12, 0), Qt::AlignCenter | Qt::TextWordWrap,
      proxy_.sourceModel()->rowCount() > 0 ? tr("No row has all of these words.") : placeholder_);
}

}  // namespace runnel::ui
