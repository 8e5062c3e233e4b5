#include "ui/models/inspection_models.h"

#include <fmt/core.h>

namespace runnel::ui {

void InspectionModel::set_inspection(std::shared_ptr<const Inspection> inspection) {
  beginResetModel();
  inspection_ = std::move(inspection);
  endResetModel();
}

KnobModel::KnobModel(QObject* parent)
    : InspectionModel({{tr("Knob")}, {tr("Value"), true}, {tr("Meaning")}}, parent) {}

TableModel::Cell KnobModel::cell(size_t row, int column) const {
  const Inspection::KnobValue& knob = inspection()->knobs[row];
  return column == kValue ? whole(knob.value) : text(column == kName ? knob.name : knob.meaning);
}

FormulaModel::FormulaModel(QObject* parent)
    : InspectionModel({{tr("Statement")}, {tr("Feature")}, {tr("Value"), true}, {tr("Formula")}}, parent) {}

TableModel::Cell FormulaModel::cell(size_t row, int column) const {
  const Inspection::Quantity& quantity = inspection()->quantities[row];
  switch (column) {
    case kGroup: return text(quantity.group);
    case kName: return text(quantity.name, quantity.meaning);
    case kValue: return {QString::number(quantity.value, 'g', 6), quantity.value};
    default: return text(inspection()->formula_text(quantity));
  }
}

QString FormulaModel::explanation(size_t row) const {
  const Inspection::Quantity& quantity = inspection()->quantities[row];
  const std::string parts = inspection()->definitions({&quantity, 1});
  return QString::fromStdString(fmt::format("# {}\n{} = {}\n{}{}", quantity.meaning, quantity.name,
                                            inspection()->formula_text(quantity), parts.empty() ? "" : "\n",
                                            parts));
}

}  // namespace runnel::ui
