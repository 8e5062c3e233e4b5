#pragma once

#include <QSortFilterProxyModel>
#include <QTableView>

#include "ui/models/table_model.h"

namespace runnel::ui {

/// A sortable, filterable table in which several rows can be selected and copied, while one is the
/// current one. Rows are always those of the model.
class TableView : public QTableView {
  Q_OBJECT

 public:
  /// `wide_columns` share the space that the others leave.
  TableView(const char* name, TableModel* model, std::initializer_list<int> wide_columns);

  /// Sends no signal.
  void select(std::optional<size_t> row);
  /// The current one of the selected rows.
  std::optional<size_t> selected() const;
  /// The header and the selected rows as they are shown, with tabs between the cells.
  QString selected_text() const;
  /// Keeps the rows that pass the model's test.
  void filter(const QString& words);
  /// What it says while it has no row.
  void set_placeholder(const QString& text);

 signals:
  /// The user has selected it.
  void chosen(size_t row);
  /// By a double click, or Enter.
  void opened(size_t row);

 protected:
  void keyPressEvent(QKeyEvent* event) override;
  void paintEvent(QPaintEvent* event) override;

 private:
  class Proxy : public QSortFilterProxyModel {
   public:
    explicit Proxy(TableModel* model);
    void set_words(const QStringList& words);

   protected:
    bool filterAcceptsRow(int row, const QModelIndex& parent) const override;
    bool lessThan(const QModelIndex& left, const QModelIndex& right) const override;

   private:
    const QVariant& key_of(const QModelIndex& index) const;

    const TableModel* model_;
    QStringList words_;
    /// By row. A sort asks for each many times.
    mutable std::vector<QVariant> keys_;
    mutable int keys_column_ = -1;
  };

  void add_menu();
  void follow_columns(const std::vector<int>& wide_columns);
  void copy_rows() const;

  Proxy proxy_;
  QString placeholder_;
  QVariant sorted_title_;  ///< During a reset of the model.
  bool quiet_ = false;
};

}  // namespace runnel::ui
