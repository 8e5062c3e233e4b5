#include "ui/views/table_view.h"

#include <QHeaderView>
#include <QStyledItemDelegate>

namespace runnel::ui {
namespace {

/// Keeps a text clear of the right-aligned number before it.
class SpacedCells : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

 protected:
  void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
    QStyledItemDelegate::initStyleOption(option, index);
    if (index.column() > 0 && !option->displayAlignment.testFlag(Qt::AlignRight)) {
      option->text.prepend(TableModel::kIndent);
    }
  }
};

}  // namespace

TableView::TableView(const QString& name, TableModel* model, int wide_column, QWidget* parent)
    : QTableView(parent) {
  setObjectName(name);
  proxy_.setSourceModel(model);
  proxy_.setSortRole(TableModel::kSortRole);
  proxy_.setFilterKeyColumn(-1);
  proxy_.setFilterCaseSensitivity(Qt::CaseInsensitive);
  setModel(&proxy_);
  setItemDelegate(new SpacedCells(this));

  setSelectionBehavior(SelectRows);
  setSelectionMode(SingleSelection);
  setAlternatingRowColors(true);
  setShowGrid(false);
  setWordWrap(false);
  setTabKeyNavigation(false);
  setTextElideMode(Qt::ElideMiddle);
  verticalHeader()->hide();
  verticalHeader()->setDefaultSectionSize(fontMetrics().height() * 3 / 2);
  QHeaderView* header = horizontalHeader();
  header->setHighlightSections(false);
  header->setResizeContentsPrecision(100);
  header->setSectionResizeMode(QHeaderView::ResizeToContents);
  header->setSectionResizeMode(wide_column, QHeaderView::Stretch);
  header->setSortIndicator(-1, Qt::AscendingOrder);
  setSortingEnabled(true);
  connect(selectionModel(), &QItemSelectionModel::selectionChanged, this, &TableView::selection_changed);
}

void TableView::select(size_t row) {
  setCurrentIndex(proxy_.mapFromSource(proxy_.sourceModel()->index(static_cast<int>(row), 0)));
}

std::optional<size_t> TableView::selected() const {
  const QModelIndexList rows = selectionModel()->selectedRows();
  if (rows.isEmpty()) return {};
  return proxy_.mapToSource(rows.front()).row();
}

}  // namespace runnel::ui
