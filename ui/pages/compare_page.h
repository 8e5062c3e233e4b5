#pragma once

#include "sessions/analysis/verdict.h"
#include "ui/models/table_model.h"
#include "ui/pages/page.h"

class QComboBox;
class QPushButton;

namespace runnel::ui {

class CodeView;

/// The selected trial, A, beside another, B, and what each of their differences is worth.
class ComparePage : public Page {
 public:
  enum KnobColumn : uint8_t { kKnobName, kFirst, kSecond, kReverted, kSlowdown, kNote };

  explicit ComparePage(Workbench& bench);

 private:
  void refresh(Changes changes) override;
  std::optional<size_t> rival() const;
  void compare();
  /// The faster, the slower, and the legal reversions.
  std::vector<NamedSchedule> experiment() const;
  void show_knobs();

  RowsModel knobs_;
  RowsModel features_;
  QComboBox* rival_choice_;
  QPushButton* why_;
  QLabel* heading_;
  QLabel* finding_;
  CodeView* first_nest_;
  CodeView* second_nest_;
  std::optional<size_t> rival_;
  std::optional<Subject> first_;
  std::optional<Subject> second_;
  bool first_is_faster_ = true;
  std::vector<Reversion> reversions_;  ///< Of the faster one.
};

}  // namespace runnel::ui
