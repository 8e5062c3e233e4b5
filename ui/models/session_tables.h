#pragma once

#include "sessions/charts/brush.h"
#include "sessions/log/state.h"
#include "ui/models/selection.h"
#include "ui/models/table_model.h"

namespace runnel::ui {

/// One row for each trial of the selected task, oldest first, and a column for each knob that one of them
/// has.
class TrialModel : public TableModel {
 public:
  enum ColumnId : uint8_t { kNumber, kTime, kPredicted, kSketch, kOrigin, kFirstKnob };

  /// Views leave out the trials that `brush` does not keep.
  TrialModel(const Selection& selection, const Brush& brush);

  /// Takes in the changes since the last call.
  void catch_up(Changes changes);
  /// By position, from the session's present model.
  void set_predictions(std::map<size_t, double> predicted_ms);
  /// Between a row and a position in the session's trials.
  size_t position_at(size_t row) const { return positions_[row]; }
  std::optional<size_t> row_of(size_t position) const;
  /// Null if the column is not a knob's.
  const std::string* knob_at(int column) const;
  /// A word such as m_reg=6 asks for that very value. Any other is looked for in the trial's texts.
  bool passes(size_t row, const QStringList& words) const override;

 private:
  int rows() const override { return static_cast<int>(positions_.size()); }
  Cell cell(size_t row, int column) const override;
  QVariant sort_value(size_t row, int column) const override;
  /// Null between the opening of another session and `catch_up`.
  const Trial* trial_at(size_t row) const;
  void announce_retimed_rows(bool views_know);

  const Selection& selection_;
  const Brush& brush_;
  std::vector<size_t> positions_;
  std::vector<std::string> knobs_;
  std::map<size_t, double> raced_ms_;  ///< By row, as views last heard of them.
  std::map<size_t, double> predicted_ms_;
};

}  // namespace runnel::ui
