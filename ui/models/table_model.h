#pragma once

#include <QAbstractTableModel>
#include <optional>

#include "sessions/analysis/timing.h"

namespace runnel::ui {

/// A value to sort by, and how to show it. A missing number shows as a dash, and sorts last.
struct Cell {
  enum class Form : uint8_t { Text, Whole, Figure, Precise, Ratio, Percent, Bar, Time, Bytes };

  QVariant value;
  Form form = Form::Text;
  QString tip{};
  QString instead{};  ///< If there is any, it is shown in the place of the value.

  static Cell text(const std::string& content, const std::string& tip = {});
  static Cell number(std::optional<double> content, Form form);
  template <std::integral Integer>
  static Cell whole(Integer content) {
    return number(static_cast<double>(content), Form::Whole);
  }
  static Cell figure(std::optional<double> content) { return number(content, Form::Figure); }
  static Cell time(std::optional<double> ms) { return number(ms, Form::Time); }
  /// With its interval, and any word that it needs.
  static Cell time(const std::optional<Timing>& timing);
  static Cell ratio(std::optional<double> above, std::optional<double> below, Form form = Form::Ratio);

  QString shown() const;
};

/// A read-only table.
class TableModel : public QAbstractTableModel {
 public:
  static constexpr int kSortRole = Qt::UserRole;
  static constexpr int kBarRole = Qt::UserRole + 1;  ///< A share from 0 to 1, which is drawn too.
  static constexpr const char* kIndent = "   ";

  struct Column {
    QString title;
    bool numeric;
    QString tip;
  };

  int rowCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : rows(); }
  int columnCount(const QModelIndex& parent = {}) const override {
    return parent.isValid() ? 0 : static_cast<int>(columns_.size());
  }
  QVariant data(const QModelIndex& index, int role = Qt::DisplayRole) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role = Qt::DisplayRole) const override;
  void set_title(int column, const QString& title);
  /// Whether a row stays in a view that is filtered by these words: unless overridden, if each is in some
  /// cell.
  virtual bool passes(size_t row, const QStringList& words) const;

 protected:
  explicit TableModel(std::vector<Column> columns) : columns_(std::move(columns)) {}
  /// Between `beginResetModel` and `endResetModel`.
  void set_columns(std::vector<Column> columns) { columns_ = std::move(columns); }
  virtual int rows() const = 0;
  virtual Cell cell(size_t row, int column) const = 0;
  /// The cell's value. A long table may have a quicker way to it.
  virtual QVariant sort_value(size_t row, int column) const { return cell(row, column).value; }

 private:
  std::vector<Column> columns_;
};

/// A table that holds its cells.
class RowsModel : public TableModel {
 public:
  using Rows = std::vector<std::vector<Cell>>;

  explicit RowsModel(std::vector<Column> columns) : TableModel(std::move(columns)) {}
  /// With as many rows as before, views keep their selection and their place.
  void set_rows(Rows content);

 private:
  int rows() const override { return static_cast<int>(rows_.size()); }
  Cell cell(size_t row, int column) const override { return rows_[row].at(static_cast<size_t>(column)); }

  Rows rows_;
};

}  // namespace runnel::ui
