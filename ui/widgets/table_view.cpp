#include "ui/widgets/table_view.h"

#include <QAction>
#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>
#include <QScopedValueRollback>
#include <QStyledItemDelegate>
#include <QTimer>
#include <functional>
#include <set>

#include "sessions/exports/tables.h"
#include "ui/models/text.h"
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

TableView::Proxy::Proxy(TableModel* model) : model_(model) {
  // These come before the connections by which the proxy sorts again.
  const auto forget_keys = [this] { keys_column_ = -1; };
  connect(model, &TableModel::dataChanged, this, forget_keys);
  connect(model, &TableModel::rowsInserted, this, forget_keys);
  connect(model, &TableModel::rowsRemoved, this, forget_keys);
  connect(model, &TableModel::modelReset, this, forget_keys);
  setSourceModel(model);
  setSortRole(TableModel::kSortRole);
}

void TableView::Proxy::set_words(const QStringList& words) {
  words_ = words;
  invalidate();
}

bool TableView::Proxy::filterAcceptsRow(int row, const QModelIndex& /*parent*/) const {
  return model_->passes(static_cast<size_t>(row), words_);
}

const QVariant& TableView::Proxy::key_of(const QModelIndex& index) const {
  if (std::exchange(keys_column_, index.column()) != index.column())
    keys_.assign(static_cast<size_t>(model_->rowCount()), {});
  QVariant& key = keys_[static_cast<size_t>(index.row())];
  if (!key.isValid()) key = model_->data(index, TableModel::kSortRole);
  return key;
}

bool TableView::Proxy::lessThan(const QModelIndex& left, const QModelIndex& right) const {
  return QVariant::compare(key_of(left), key_of(right)) == QPartialOrdering::Less;
}

TableView::TableView(const char* name, TableModel* model, std::initializer_list<int> wide_columns)
    : proxy_(model) {
  setObjectName(name);
  setModel(&proxy_);
  setItemDelegate(new CellPainter(this));

  setSelectionBehavior(SelectRows);
  setSelectionMode(ExtendedSelection);
  setAlternatingRowColors(true);
  setShowGrid(false);
  setWordWrap(false);
  setTabKeyNavigation(false);
  verticalHeader()->hide();
  verticalHeader()->setDefaultSectionSize(fontMetrics().height() * 3 / 2);
  QHeaderView* header = horizontalHeader();
  header->setHighlightSections(false);
  header->setResizeContentsPrecision(40);
  follow_columns(wide_columns);
  header->setSortIndicator(-1, Qt::AscendingOrder);
  header->setSortIndicatorClearable(true);
  setSortingEnabled(true);
  connect(selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] {
    if (const std::optional<size_t> row = selected(); row && !quiet_) emit chosen(*row);
  });
  connect(this, &QTableView::doubleClicked, this, [this](const QModelIndex& index) {
    emit opened(static_cast<size_t>(proxy_.mapToSource(index).row()));
  });
  add_menu();
}

/// When the model's columns change, the rows stay sorted by the one that has the same title.
void TableView::follow_columns(const std::vector<int>& wide_columns) {
  QHeaderView* header = horizontalHeader();
  const auto share_width = [header, wide_columns] {
    header->setSectionResizeMode(QHeaderView::ResizeToContents);
    for (const int wide : wide_columns) header->setSectionResizeMode(wide, QHeaderView::Stretch);
  };
  share_width();
  const auto title_of = [this](int column) {
    return proxy_.sourceModel()->headerData(column, Qt::Horizontal);
  };
  connect(&proxy_, &Proxy::modelAboutToBeReset, this,
          [this, header, title_of] { sorted_title_ = title_of(header->sortIndicatorSection()); });
  connect(&proxy_, &Proxy::modelReset, this, [this, header, title_of, share_width] {
    share_width();
    int column = proxy_.columnCount() - 1;
    while (column >= 0 && title_of(column) != sorted_title_) --column;
    if (title_of(header->sortIndicatorSection()) != sorted_title_)
      sortByColumn(column, column < 0 ? Qt::AscendingOrder : header->sortIndicatorOrder());
  });
}

void TableView::add_menu() {
  const auto entry = [](const QString& text, QKeySequence::StandardKey keys) {
    return text + "\t" + QKeySequence(keys).toString(QKeySequence::NativeText);
  };
  setContextMenuPolicy(Qt::ActionsContextMenu);
  connect(addAction(entry(tr("Copy the selected rows"), QKeySequence::Copy)), &QAction::triggered, this,
          &TableView::copy_rows);
  connect(addAction(entry(tr("Select all rows"), QKeySequence::SelectAll)), &QAction::triggered, this,
          &TableView::selectAll);
}

void TableView::select(std::optional<size_t> row) {
  if (row == selected()) return;
  const QScopedValueRollback quiet(quiet_, true);
  const QModelIndex index =
      row ? proxy_.mapFromSource(proxy_.sourceModel()->index(static_cast<int>(*row), 0)) : QModelIndex();
  // The view's own function would extend the selection while Ctrl or Shift is held.
  selectionModel()->setCurrentIndex(index, QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
  // A page that is just being shown has not been laid out yet.
  QTimer::singleShot(0, this, [this] { scrollTo(currentIndex()); });
}

std::optional<size_t> TableView::selected() const {
  const QItemSelection ranges = selectionModel()->selection();
  if (ranges.isEmpty()) return {};
  const QModelIndex index =
      ranges.contains(currentIndex()) ? currentIndex() : QModelIndex(ranges.front().topLeft());
  if (!index.isValid()) return {};
  return proxy_.mapToSource(index).row();
}

QString TableView::selected_text() const {
  std::set<int> rows;
  for (const QItemSelectionRange& range : selectionModel()->selection()) {
    for (int row = range.top(); row <= range.bottom(); ++row) rows.insert(row);
  }
  const auto line_of = [this](const std::function<QString(int)>& text_in) {
    QStringList cells;
    for (int column = 0; column < proxy_.columnCount(); ++column) {
      if (!isColumnHidden(column)) cells << text_in(column).simplified();
    }
    return cells.join('\t') + '\n';
  };
  const auto inert = [](const QVariant& text) { return qt(inert_text(text.toString().toStdString())); };
  QString text = line_of([&](int column) { return inert(proxy_.headerData(column, Qt::Horizontal)); });
  for (const int row : rows) {
    text += line_of([&](int column) {
      const QModelIndex index = proxy_.index(row, column);
      const bool is_number =
          index.data(Qt::TextAlignmentRole).value<Qt::Alignment>().testFlag(Qt::AlignRight);
      return is_number ? index.data().toString() : inert(index.data());
    });
  }
  return text;
}

void TableView::copy_rows() const {
  if (selectionModel()->hasSelection()) QGuiApplication::clipboard()->setText(selected_text());
}

void TableView::keyPressEvent(QKeyEvent* event) {
  if (event->matches(QKeySequence::Copy)) return copy_rows();
  QTableView::keyPressEvent(event);
  const bool is_enter = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
  if (const std::optional<size_t> row = selected(); row && is_enter) emit opened(*row);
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
  painter.drawText(viewport()->rect().adjusted(12, 0, -12, 0), Qt::AlignCenter | Qt::TextWordWrap,
                   proxy_.sourceModel()->rowCount() > 0 ? tr("No row passes the filter.") : placeholder_);
}

}  // namespace runnel::ui
