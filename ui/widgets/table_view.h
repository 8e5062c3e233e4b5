#pragma once

#include <QSortFilterProxyModel>
#include <QTableView>

#include "ui/models/table_model.h"

namespace runnel::ui {

/// A sortable, filterable table in which one row is selected. Rows are always those of the model.
class TableView : public QTableView {
  Q_OBJECT

 public:
  /// `wide_columns` share the space that the others leave.
  TableView(const char* name, TableModel* model, std::initializer_list<int> wide_columns);

  /// Sends no signal.
  void select(std::optional<size_t> row);
  std::optional<size_t> selected() const;
  /// Keeps the rows in which each word is in some cell.
  void filter(const QString& words);
  /// What it says while it has no row.
  void set_placeholder(const QString& text);

 signals:
  /// The user has selected it.
  void chosen(size_t row);

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  class Proxy : public QSortFilterProxyModel {
   public:
    void set_words(const QStringList& words);

   protected:
    bool filterAcceptsRow(int row, const QModelIndex& parent) const override;

   private:
    QStringList words_;
  };

  Proxy proxy_;
  QString placeholder_;
  bool quiet_ = false;
};

}  // namespace runnel::ui
