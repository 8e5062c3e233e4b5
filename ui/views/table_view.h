#pragma once

#include <QSortFilterProxyModel>
#include <QTableView>

#include "ui/models/table_model.h"

namespace runnel::ui {

/// A sortable, filterable table in which one row is selected. Rows are always those of the model.
class TableView : public QTableView {
  Q_OBJECT

 public:
  /// `wide_column` takes the space that the others leave.
  TableView(const QString& name, TableModel* model, int wide_column, QWidget* parent = nullptr);

  void select(size_t row);
  std::optional<size_t> selected() const;
  void filter(const QString& text) { proxy_.setFilterFixedString(text); }

 signals:
  void selection_changed();

 private:
  QSortFilterProxyModel proxy_;
};

}  // namespace runnel::ui
