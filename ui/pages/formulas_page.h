#pragma once

#include "sessions/analysis/formula_sheet.h"
#include "ui/models/table_model.h"
#include "ui/pages/page.h"

class QCheckBox;

namespace runnel::ui {

class FormulaView;
class Plot;
class TableView;

/// The prior, the limits and the features of the selected trial, and how each answers to the knobs.
class FormulasPage : public Page {
 public:
  enum ColumnId : uint8_t { kName, kGroup, kValue, kSmoothed, kPull };

  explicit FormulasPage(Workbench& bench);
  bool busy() const override { return Page::busy() || sweeper_.busy(); }

 private:
  void refresh(Changes changes) override;
  void list_formulas();
  void show_formula();
  void show_response(const Response& response);

  RowsModel formulas_;
  RowsModel knobs_;
  QCheckBox* constants_;
  TableView* table_;
  TableView* knob_table_;
  QLabel* meaning_;
  FormulaView* exact_;
  FormulaView* smoothed_;
  Plot* plot_;
  std::shared_ptr<const FormulaSheet> sheet_;
  std::optional<Subject> subject_;  ///< Of the sheet.
  std::vector<size_t> listed_;      ///< The sheet's quantity in each row.
  size_t chosen_ = 0;
  Jobs sweeper_;
};

}  // namespace runnel::ui
