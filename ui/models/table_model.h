#pragma once

#include <QAbstractTableModel>
#include <optional>

namespace runnel::ui {

/// A read-only table whose cells have a text to show and a value to sort by.
class TableModel : public QAbstractTableModel {
 public:
  static constexpr int kSortRole = Qt::UserRole;
  static constexpr const char* kIndent = "   ";

  struct Column {
    QString title;
    bool numeric = false;
  };

  int rowCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : rows(); }
  int columnCount(const QModelIndex& parent = {}) const override {
    return parent.isValid() ? 0 : static_cast<int>(columns_.size());
  }
  QVariant data(const QModelIndex& index, int role = Qt::DisplayRole) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role = Qt::DisplayRole) const override;

 protected:
  struct Cell {
    QString text;
    QVariant order{};  ///< If null, the text sorts.
    QString tip{};
  };

  TableModel(std::vector<Column> columns, QObject* parent)
      : QAbstractTableModel(parent), columns_(std::move(columns)) {}
  virtual int rows() const = 0;
  virtual Cell cell(size_t row, int column) const = 0;

  static Cell text(const std::string& content, const std::string& tip = {});
  static Cell whole(int64_t value);
  /// A missing figure sorts after all others.
  static Cell figure(std::optional<double> value);
  void announce_new_values();

 private:
  std::vector<Column> columns_;
};

}  // namespace runnel::ui
