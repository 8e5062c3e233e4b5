#include "ui/models/table_model.h"

#include <limits>

#include "sessions/wording.h"

namespace runnel::ui {
namespace {

QVariant alignment_of(const TableModel::Column& column) {
  return QVariant::fromValue(Qt::AlignVCenter | (column.numeric ? Qt::AlignRight : Qt::AlignLeft));
}

}  // namespace

QVariant TableModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  if (role == Qt::TextAlignmentRole) return alignment_of(columns_[static_cast<size_t>(index.column())]);
  if (role != Qt::DisplayRole && role != Qt::ToolTipRole && role != kSortRole) return {};
  const Cell content = cell(static_cast<size_t>(index.row()), index.column());
  if (role == Qt::ToolTipRole) {
    return content.tip.isEmpty() ? QVariant() : "<pre>" + content.tip.toHtmlEscaped() + "</pre>";
  }
  return role == kSortRole && !content.order.isNull() ? content.order : content.text;
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || section < 0 || section >= columnCount()) return {};
  const Column& column = columns_[static_cast<size_t>(section)];
  if (role == Qt::TextAlignmentRole) return alignment_of(column);
  if (role != Qt::DisplayRole) return {};
  return section > 0 && !column.numeric ? kIndent + column.title : column.title;
}

TableModel::Cell TableModel::text(const std::string& content, const std::string& tip) {
  return {QString::fromStdString(content), {}, QString::fromStdString(tip)};
}

TableModel::Cell TableModel::whole(int64_t value) {
  return {QString::number(value), static_cast<double>(value)};
}

TableModel::Cell TableModel::figure(std::optional<double> value) {
  return {QString::fromStdString(figure_text(value)),
          value.value_or(std::numeric_limits<double>::infinity())};
}

void TableModel::announce_new_values() {
  if (rows() > 0) emit dataChanged(index(0, 0), index(rows() - 1, columnCount() - 1));
}

}  // namespace runnel::ui
