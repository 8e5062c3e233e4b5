#include "ui/models/table_model.h"

#include <algorithm>
#include <cmath>

#include "ui/models/text.h"

namespace runnel::ui {
namespace {

QVariant alignment_of(const TableModel::Column& column) {
  return QVariant::fromValue(Qt::AlignVCenter | (column.numeric ? Qt::AlignRight : Qt::AlignLeft));
}

}  // namespace

Cell Cell::text(const std::string& content, const std::string& tip) {
  return {qt(content), Form::Text, qt(tip)};
}

Cell Cell::number(std::optional<double> content, Form form) {
  return {content && std::isfinite(*content) ? *content : HUGE_VAL, form};
}

Cell Cell::ratio(std::optional<double> above, std::optional<double> below, Form form) {
  return number(above && below ? std::optional(*above / *below) : std::nullopt, form);
}

Cell Cell::time(const std::optional<Timing>& timing) {
  if (!timing) return number({}, Form::Time);
  return {timing->ms, Form::Time, qt(timing_details(*timing)), qt(timing_text(*timing))};
}

QString Cell::shown() const {
  if (!instead.isEmpty()) return instead;
  if (form == Form::Text) return value.toString();
  const double content = value.toDouble();
  if (std::isinf(content)) return "-";
  switch (form) {
    case Form::Whole: return QString::number(content, 'f', 0);
    case Form::Figure: return figure_string(content);
    case Form::Time: return qt(time_text(content));
    case Form::Bytes: return qt(bytes_text(content));
    case Form::Precise:
      return std::abs(content) >= 1e3 && std::abs(content) < 1e9 ? QString::number(content, 'f', 0)
                                                                 : QString::number(content, 'g', 4);
    case Form::Ratio: return QString::number(content, 'f', 2) + "x";
    default: return QString::number(100 * content, 'f', std::abs(content) < 0.1 ? 1 : 0) + "%";
  }
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  if (role == Qt::TextAlignmentRole) return alignment_of(columns_[static_cast<size_t>(index.column())]);
  if (role == kSortRole) return sort_value(static_cast<size_t>(index.row()), index.column());
  if (role != Qt::DisplayRole && role != Qt::ToolTipRole && role != kBarRole) return {};
  const Cell content = cell(static_cast<size_t>(index.row()), index.column());
  switch (role) {
    case Qt::ToolTipRole: return content.tip.isEmpty() ? QVariant() : plain_tip(content.tip);
    case kBarRole:
      return content.form == Cell::Form::Bar && std::isfinite(content.value.toDouble()) ? content.value
                                                                                        : QVariant();
    default: return content.shown();
  }
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || section < 0 || section >= columnCount()) return {};
  const Column& column = columns_[static_cast<size_t>(section)];
  if (role == Qt::TextAlignmentRole) return alignment_of(column);
  if (role == Qt::ToolTipRole && !column.tip.isEmpty()) return plain_tip(column.tip);
  if (role != Qt::DisplayRole) return {};
  return section > 0 && !column.numeric ? kIndent + column.title : column.title;
}

void TableModel::set_title(int column, const QString& title) {
  columns_.at(static_cast<size_t>(column)).title = title;
  emit headerDataChanged(Qt::Horizontal, column, column);
}

bool TableModel::passes(size_t row, const QStringList& words) const {
  if (words.isEmpty()) return true;
  QString cells;
  for (int column = 0; column < columnCount(); ++column) cells += cell(row, column).shown() + ' ';
  return std::ranges::all_of(words,
                             [&](const QString& word) { return cells.contains(word, Qt::CaseInsensitive); });
}

void RowsModel::set_rows(Rows content) {
  if (content.size() == rows_.size() && !content.empty()) {
    rows_ = std::move(content);
    emit dataChanged(index(0, 0), index(rows() - 1, columnCount() - 1));
    return;
  }
  beginResetModel();
  rows_ = std::move(content);
  endResetModel();
}

}  // namespace runnel::ui
