#pragma once

#include "engine/features/naming.h"
#include "engine/formula/print.h"
#include "sessions/analysis/outline.h"

namespace runnel {

struct TermRow {
  enum class Kind : uint8_t {
    Formula,
    Knob,
    Size,
    Learned,  ///< The cost model gives its value.
    Group,    ///< It has no value.
  };

  Term term;
  Kind kind = Kind::Formula;
  std::string note{};                ///< A sentence, where the name does not say enough.
  std::vector<size_t> children{};    ///< For a formula: the rows that it mentions, in that order.
  std::optional<Formula> allowed{};  ///< For a limit.

  bool is_time() const { return term.unit == Unit::Cycles || term.unit == Unit::Milliseconds; }
};

/// The figures of all rows, for one schedule.
struct TermFigures {
  std::vector<double> values;
  /// For a time, its share of the prior. For anything else its sensitivity: the derivative of the predicted
  /// ln(time) by its logarithm, through the prior and the networks. Both count every use of the term.
  std::vector<std::optional<double>> weights{};
  std::set<size_t> broken{};  ///< The limits that the schedule breaks.
};

/// A sketch's predicted time as named terms, each a short formula of its children, down to the knobs. The
/// features hang under the learned correction, and the limits have a root of their own. A term is one row,
/// however many parents it has. Immutable, and safe to share between threads.
class PredictionTree {
 public:
  explicit PredictionTree(const Subject& subject);

  /// Whether it serves this subject, whose knobs, sizes and cost model may be any.
  bool is_of(const Subject& subject) const { return &subject.sketch_space() == &(*space_)[sketch_]; }
  size_t size() const { return rows_.size(); }
  /// A row comes after its children.
  const TermRow& operator[](size_t row) const { return rows_[row]; }
  /// The predicted time, and then the limits if there are any.
  const std::vector<size_t>& roots() const { return roots_; }
  /// The row of each of `quantities_of`.
  const std::vector<size_t>& quantities() const { return quantities_; }

  /// It says whose term it is, unless that is `owner`'s.
  std::string name_of(size_t row, const std::string& owner = {}) const;
  /// Of the symbols in a row's formula.
  FormulaNames names_in(size_t row) const;
  /// The loop that a row describes, or else the innermost real loop of its statement. Null if it has neither.
  const OutlineRow* loop_of(size_t row) const;

  /// With a `sharpness` they are smoothed, as a descent sees them.
  std::vector<double> values(const Subject& subject, double sharpness = 0) const;
  TermFigures figures(const Subject& subject) const;
  /// `row`, its weightiest child that has children, and so on. Times go before other terms.
  std::vector<size_t> weightiest_way(size_t row, const TermFigures& figures) const;

 private:
  class Builder;

  std::shared_ptr<const SearchSpace> space_;
  size_t sketch_;
  std::vector<OutlineRow> outline_;
  std::vector<TermRow> rows_;
  std::vector<size_t> roots_, quantities_;
  /// After the knobs and the sizes it takes the learned rows' values, and it gives every row's.
  std::optional<Tape> value_tape_;
  /// After them it takes a factor for each row, and it gives the prior and the features.
  std::optional<Tape> weight_tape_;
};

// These are in prediction_text.cpp.

/// Such as "48 KiB", "1.20 M cycles" or "62%".
std::string value_text(double value, Unit unit);
/// A share as "62%", and a sensitivity as "+0.31". Empty if it has none, or next to none.
std::string weight_text(const TermRow& row, std::optional<double> weight);
/// In its children's names. Empty for a row that is no formula.
std::string formula_text(const PredictionTree& tree, size_t row);
/// The prediction, opened along its weightiest way.
std::string tree_text(const PredictionTree& tree, const TermFigures& figures);
/// A line "name = formula" for each term that the quantities are made of.
std::string definitions_text(const PredictionTree& tree);

}  // namespace runnel
