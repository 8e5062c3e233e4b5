#include "engine/schedule/hidden.h"

#include <algorithm>
#include <cmath>

#include "engine/formula/interval.h"
#include "engine/formula/rewrite.h"
#include "engine/schedule/structure.h"

namespace runnel {
namespace {

/// Exporters write the lowest float for minus infinity. Adding a score to a number this low changes nothing.
constexpr float kBottomless = -1e30F;
/// No smaller number can bring a score near that.
constexpr float kHarmless = 1e15F;
/// The symbol for how far a point lies beyond the diagonal. No axis has a space in its name.
constexpr const char* kBeyond = "beyond diagonal";

using Known = std::optional<float>;

bool is_bottomless(Known value) { return value && *value <= kBottomless; }

/// Works out what a value is at all of some points, such as the hidden ones, if that is one number.
struct HiddenValues {
  Bindings positions;
  std::map<std::string, float> tensors{};
  Ranges ranges{};

  bool may_be_masked(const Value& value) const {
    if (const Known known = of(value)) return !(std::abs(*known) < kHarmless);
    if (const Known condition = value.op() == ValueOp::Select ? of(value[0]) : std::nullopt)
      return may_be_masked(value[*condition != 0 ? 1 : 2]);
    return std::ranges::any_of(value.operands(),
                               [&](const Value& operand) { return may_be_masked(operand); });
  }

  Known of(const Formula& formula) const {
    const Interval range = bounds(with_comparisons_decided(formula), ranges);
    return range.low == range.high ? Known(range.low) : std::nullopt;
  }

  Formula with_comparisons_decided(const Formula& formula) const {
    return Rewriter([&](const Formula& node, std::span<const Formula> sides) -> std::optional<Formula> {
      if (node.op() != Op::Less && node.op() != Op::Equal) return {};
      std::set<std::string> symbols = symbols_of(sides[1] - sides[0]);
      std::optional<LinearForm> gap = linear_form(sides[1] - sides[0], symbols);
      if (!gap || !gap->offset.is_constant()) return {};
      const Formula slope = gap->coefficients[kBeyond];
      gap->coefficients.erase(kBeyond);
      const bool is_flat =
          std::ranges::all_of(gap->coefficients, [](const auto& term) { return term.second.is(0); });
      if (!is_flat || !slope.is_constant() || slope.value() * gap->offset.value() < 0) return {};
      if (gap->offset.is(0) && (node.op() == Op::Equal || slope.value() > 0)) return {};
      return node.op() == Op::Less && gap->offset.value() > 0 ? 1 : 0;
    })(substitute(formula, positions));
  }

  Known of(const Value& value) const {
    switch (value.op()) {
      case ValueOp::Constant: return value.constant();
      case ValueOp::Index: return of(value.formula());
      case ValueOp::Load:
        return tensors.contains(value.access().tensor) ? Known(tensors.at(value.access().tensor))
                                                       : std::nullopt;
      case ValueOp::Cast: {
        const Known given = is_floating(value.cast_type()) ? of(value[0]) : std::nullopt;
        return given && (*given == 0 || std::isinf(*given)) ? given : std::nullopt;
      }
      case ValueOp::Exp: return is_bottomless(of(value[0])) ? Known(0) : std::nullopt;
      case ValueOp::Select: {
        const Known condition = of(value[0]), yes = of(value[1]), no = of(value[2]);
        return condition ? (*condition != 0 ? yes : no) : yes == no ? yes : std::nullopt;
      }
      case ValueOp::Less:
      case ValueOp::Equal: {
        const std::optional<Formula> a = as_index(value[0]), b = as_index(value[1]);
        return a && b ? of(value.op() == ValueOp::Less ? less(*a, *b) : equal(*a, *b)) : std::nullopt;
      }
      default:
        return is_basic_arithmetic(value.op()) ? of(value.op(), of(value[0]), of(value[1])) : std::nullopt;
    }
  }

  static Known of(ValueOp op, Known a, Known b) {
    switch (op) {
      case ValueOp::Add:
        return a && b ? Known(*a + *b) : is_bottomless(a) ? a : is_bottomless(b) ? b : std::nullopt;
      case ValueOp::Sub: return a && b ? Known(*a - *b) : is_bottomless(a) ? a : std::nullopt;
      case ValueOp::Mul: return a && b ? Known(*a * *b) : a == 0 || b == 0 ? Known(0) : std::nullopt;
      default: return a && b ? Known(*a / *b) : a == 0 ? a : std::nullopt;
    }
  }
};

/// The diagonals that the first stage's comparisons may stand for: the whole numbers in its result, and 0.
std::set<int64_t> reaches_in(const Stage& stage) {
  std::set<int64_t> reaches{0};
  Rewriter collect([&](const Formula& node, std::span<const Formula>) {
    if (node.is_constant()) reaches.insert(std::llabs(node.integer()));
    return std::nullopt;
  });
  for_each_node(stage.result, [&](const Value& node) {
    const std::optional<Formula> index = as_index(node);
    if (index && (!index->is_constant() || std::abs(index->value()) < kMaxElements)) collect(*index);
  });
  return reaches;
}

/// Whether every stage that reads a hidden point does so at the same row and column, and is then hidden there
/// itself or ignores it.
bool follow(std::span<const Stage> stages, const std::string& column, HiddenValues& values,
            HiddenPart& part) {
  const Stage& first = stages.front();
  part.columns = {{first.target.tensor, column}};
  std::map<std::string, Access> written{{first.target.tensor, first.target}};
  for (const Stage& stage : stages.subspan(1)) {
    bool reads_hidden = false;
    for (const Access& read : stage.loads()) {
      if (!written.contains(read.tensor)) continue;
      if (read.indices != written.at(read.tensor).indices) return false;
      reads_hidden = true;
    }
    if (!reads_hidden) continue;
    part.columns[stage.target.tensor] = column;
    if (std::ranges::count(stage.axes, part.row, &Axis::name) == 0) return false;
    if (std::ranges::count(stage.reduce_axes, column, &Axis::name) > 0) {
      const Known term = values.of(stage.term);
      if (stage.reducer == Reducer::Sum ? term != 0 : !is_bottomless(term)) return false;
      continue;
    }
    const Known result = values.of(stage.result);
    if (!result || &stage == &stages.back()) return false;
    values.tensors[stage.target.tensor] = *result;
    written[stage.target.tensor] = stage.target;
  }
  return true;
}

/// Whether each part of `value` that is bottomless at the `hidden` points is an ordinary score at the `shown`
/// ones. A tensor that none of the `stages` writes may hold a second mask.
bool is_ordinary(const Value& value, const HiddenValues& hidden, const HiddenValues& shown,
                 std::span<const Stage> stages) {
  if (!is_bottomless(hidden.of(value))) {
    return std::ranges::all_of(
        value.operands(), [&](const Value& operand) { return is_ordinary(operand, hidden, shown, stages); });
  }
  const auto is_own = [&](const Access& read) {
    return std::ranges::any_of(stages,
                               [&](const Stage& stage) { return stage.target.tensor == read.tensor; });
  };
  return !shown.may_be_masked(value) && std::ranges::all_of(loads_of(value), is_own);
}

/// A finite mask hides nothing in a row whose scores are all as low. So each row must be known to see a key:
/// the first one, or the one on the diagonal.
bool every_row_sees_a_key(std::span<const Stage> stages, const Axis& column, const Formula& diagonal,
                          const HiddenValues& hidden) {
  const Stage& first = stages.front();
  const auto sees = [&](const Formula& key) {
    const HiddenValues shown{{{column.name, key}}, {}, first.ranges()};
    return std::ranges::all_of(stages, [&](const Stage& stage) {
      return is_ordinary(stage.term, hidden, shown, stages) &&
             is_ordinary(stage.result, hidden, shown, stages);
    });
  };
  return sees(0) || (first.keeps_within(diagonal, column.extent) && sees(diagonal));
}

}  // namespace

double HiddenPart::visible_share(const Stage& first) const {
  const auto length = [&](const std::string& axis) {
    return static_cast<double>(std::ranges::find(first.axes, axis, &Axis::name)->largest());
  };
  const auto triangle = [](double side) { return side > 0 ? side * (side + 1) / 2 : 0; };
  const double width = length(columns.at(first.target.tensor));
  const double in_first_row = width - 1 - static_cast<double>(reach);
  return 1 - (triangle(in_first_row) - triangle(in_first_row - length(row))) / (width * length(row));
}

std::optional<HiddenPart> hidden_part(std::span<const Stage> stages) {
  const Stage& first = stages.front();
  for (const int64_t reach : reaches_in(first)) {
    for (const Axis& row : first.axes) {
      for (const Axis& column : first.axes) {
        if (&row == &column) continue;
        HiddenValues values{{{column.name, row.symbol() + (reach + 1) + Formula::symbol(kBeyond)}}};
        const Known hidden = values.of(first.result);
        if (!is_bottomless(hidden)) continue;
        values.tensors[first.target.tensor] = *hidden;
        HiddenPart part{row.name, reach};
        if (stages.size() == 1 || !follow(stages, column.name, values, part)) continue;
        if (std::isinf(*hidden) || every_row_sees_a_key(stages, column, row.symbol() + reach, values))
          return part;
      }
    }
  }
  return {};
}

}  // namespace runnel
