#pragma once

#include "sessions/inspection.h"
#include "ui/models/table_model.h"

namespace runnel::ui {

/// A table over one part of an inspection. It is empty without one.
class InspectionModel : public TableModel {
 public:
  void set_inspection(std::shared_ptr<const Inspection> inspection);

 protected:
  using TableModel::TableModel;
  const Inspection* inspection() const { return inspection_.get(); }

 private:
  std::shared_ptr<const Inspection> inspection_;
};

class KnobModel : public InspectionModel {
 public:
  enum ColumnId : uint8_t { kName, kValue, kMeaning };
  explicit KnobModel(QObject* parent = nullptr);

 private:
  int rows() const override {
    return inspection() == nullptr ? 0 : static_cast<int>(inspection()->knobs.size());
  }
  Cell cell(size_t row, int column) const override;
};

/// The prior, the limits, and every feature of every statement.
class FormulaModel : public InspectionModel {
 public:
  enum ColumnId : uint8_t { kGroup, kName, kValue, kFormula };
  explicit FormulaModel(QObject* parent = nullptr);

  /// A row's meaning, its formula, and the definitions of that formula's named parts.
  QString explanation(size_t row) const;

 private:
  int rows() const override {
    return inspection() == nullptr ? 0 : static_cast<int>(inspection()->quantities.size());
  }
  Cell cell(size_t row, int column) const override;
};

}  // namespace runnel::ui
