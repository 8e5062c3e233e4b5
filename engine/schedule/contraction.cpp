#include "engine/schedule/contraction.h"

#include <algorithm>
#include <ranges>

#include "engine/formula/rewrite.h"
#include "engine/schedule/structure.h"
#include "engine/schedule/summation.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

class TermReader {
 public:
  TermReader(const Computation& computation, const Stage& stage)
      : stage_(stage), leaves_(leaf_types(computation.tensors, stage)) {}

  std::optional<Contraction> read(bool may_scale) const {
    if (!may_scale) return as_two_sides();
    if (std::optional<Contraction> scaled = as_scaled({})) return scaled;
    const std::vector<Axis>& depth = stage_.reduce_axes;
    for (const Axis& blocks : depth) {
      if (std::optional<Contraction> scaled = as_scaled({blocks})) return scaled;
    }
    // A convolution has blocks along its taps too.
    for (ptrdiff_t count = 2; count < std::ssize(depth); ++count) {
      if (std::optional<Contraction> scaled = as_scaled({depth.begin(), depth.begin() + count}))
        return scaled;
    }
    return as_two_sides();
  }

 private:
  DataType type_of(const Value& value) const {
    return own_type(value, leaves_).value_or(leaves_(Value::reduced()));
  }

  /// Without a cast that only widens an element.
  Operand operand_of(Value value) const {
    if (value.op() == ValueOp::Cast && value.cast_type() == arithmetic_type(type_of(value[0])))
      value = Value(value[0]);
    if (const std::optional<Value> nibble = as_nibble(value))
      return {.value = *nibble, .type = DataType::Uint8, .is_nibble = true};
    return {value, type_of(value)};
  }

  /// Four bits of a byte, in the one spelling that `Operand` has for them.
  std::optional<Value> as_nibble(const Value& value) const {
    const auto is_mask = [](const Value& part) {
      return part.op() == ValueOp::Constant && part.constant() == 15;
    };
    if (value.op() != ValueOp::BitAnd || std::ranges::none_of(value.operands(), is_mask)) return {};
    const Value& bits = value[is_mask(value[0]) ? 1 : 0];
    if (bits.op() != ValueOp::ShiftRight) return {};
    const Value byte = operand_of(bits[0]).value;
    const std::optional<Formula> shift = as_index(bits[1]);
    if (!shift || byte.op() != ValueOp::Load || type_of(byte) != DataType::Uint8) return {};
    return bit_and(shift_right(byte, Value::index(*shift)), 15);
  }

  /// The sum of `value` over the axes of `block`, where `Value::reduced()` stands for the sum of the product
  /// of `factors`. It gains those parts of `value` that change within a block.
  Value summed(const Value& value, std::span<const Axis> block, std::vector<Value>& factors) const {
    const auto is_fixed = [&](const Value& part) {
      return std::ranges::none_of(block, [&](const Axis& axis) { return mentions(part, axis); });
    };
    const ValueOp op = value.op();
    if (op == ValueOp::Cast && value.cast_type() == DataType::Float32)
      return summed(value[0], block, factors);
    const bool is_in_floats = is_basic_arithmetic(op) && is_floating(type_of(value));
    for (size_t side = 0; is_in_floats && side < 2; ++side) {
      if (!is_fixed(value[side]) || (op == ValueOp::Div && side == 0)) continue;
      const bool adds = op == ValueOp::Add || op == ValueOp::Sub;
      std::vector<Value> parts(2);
      parts[side] = adds ? to_sum_of_equal_terms(value[side], block) : value[side];
      parts[1 - side] = summed(value[1 - side], block, factors);
      return value.with_operands(parts);
    }
    // Both sides change. Whatever is fixed among their own factors moves out of the sum.
    Value total = to_float(Value::reduced());
    for (const Value& factor : factors_of(value, true)) {
      if (is_fixed(factor)) {
        total = total * factor;
      } else {
        factors.push_back(factor);
      }
    }
    return total;
  }

  Value to_sum_of_equal_terms(const Value& term, std::span<const Axis> block) const {
    const bool is_float = is_floating(own_type(term, leaves_).value_or(DataType::Int32));
    return (is_float ? term : to_float(term)) * Value::index(element_count(shape_of(block)).formula());
  }

  /// The factors of a product of floats. If `is_exact`, a product of two small integers is taken apart too,
  /// and integers lose their casts to float32. Any other product of integers may wrap around, so it stays.
  std::vector<Value> factors_of(const Value& value, bool is_exact) const {
    if (is_exact && value.op() == ValueOp::Cast && value.cast_type() == DataType::Float32)
      return factors_of(value[0], is_exact);
    if (value.op() != ValueOp::Mul) return {value};
    const auto is_small = [&](const Value& side) { return size_of(operand_of(side).type) <= 2; };
    if (!is_floating(type_of(value)) && !(is_exact && std::ranges::all_of(value.operands(), is_small)))
      return {value};
    std::vector<Value> factors = factors_of(value[0], is_exact);
    std::ranges::copy(factors_of(value[1], is_exact), std::back_inserter(factors));
    return factors;
  }

  std::optional<Contraction> as_scaled(const std::vector<Axis>& blocks) const {
    if (!is_floating(type_of(stage_.term))) return {};
    std::vector<Axis> block = stage_.reduce_axes;
    std::erase_if(block,
                  [&](const Axis& axis) { return std::ranges::count(blocks, axis.name, &Axis::name) > 0; });
    std::vector<Value> factors;
    const Value total = summed(stage_.term, block, factors);
    if (factors.size() != 2) return {};
    const Operand x = operand_of(factors[0]), w = operand_of(factors[1]);
    // A block's sum must not overflow, since the terms as written are floats.
    const double reach = point_count(block) * (x.highest() - x.lowest()) * (w.highest() - w.lowest());
    const bool fits = reach <= INT32_MAX || w.type == DataType::Normed16;
    if (!is_integer(x.type) || !is_integer(w.type) || !fits) return {};
    return Contraction{x, w, {}, {}, Scaling{blocks, total}};
  }

  /// Whether some axis of the result moves `own` and not `other`.
  bool has_rows(const Value& own, const Value& other) const {
    return std::ranges::any_of(
        stage_.axes, [&](const Axis& axis) { return mentions(own, axis) && !mentions(other, axis); });
  }

  /// The term's own brackets hold, unless others give both sides rows. An axis then parts the factors into
  /// those that it moves and the rest.
  std::optional<Contraction> as_two_sides() const {
    const Value& term = stage_.term;
    if (term.op() != ValueOp::Mul) return {};
    const auto are_matrices = [&](const Value& x, const Value& w) {
      return has_rows(x, w) && has_rows(w, x);
    };
    std::array sides{term[0], term[1]};
    for (const Axis& axis : std::views::reverse(stage_.axes)) {
      if (are_matrices(sides[0], sides[1])) break;
      std::array<std::optional<Value>, 2> parted;
      for (const Value& factor : factors_of(term, false)) {
        std::optional<Value>& side = parted[mentions(factor, axis) ? 1 : 0];
        side = side ? to_float(*side) * factor : factor;
      }
      const auto& [rest, moved] = parted;
      if (rest && moved && are_matrices(*rest, *moved)) sides = {*rest, *moved};
    }
    return Contraction{operand_of(sides[0]), operand_of(sides[1]), {}, {}};
  }

  const Stage& stage_;
  LeafTypes leaves_;
};

/// The axes in the order of their strides in `element`. Those that move it by no fixed stride come first.
void sort_by_stride(std::vector<Axis>& axes, const Computation& computation, const Access& element) {
  std::ranges::stable_sort(axes, std::greater{}, [&](const Axis& axis) {
    const int64_t stride = step_length(element, computation.tensor(element.tensor).shape, axis.name, 0);
    return stride == 0 ? kMaxElements : stride;
  });
}

/// The depth follows the input through memory. But a short last axis, such as a filter's taps, would give
/// each step other bounds checks, so it yields to the longest.
std::vector<Axis> depth_of(const Computation& computation, const Stage& stage, const Operand& input) {
  constexpr int64_t kMinLastLength = 8;
  std::vector<Axis> depth = stage.reduce_axes;
  const std::optional<Access> x = input.element();
  if (!x || x->indices.empty()) return depth;
  sort_by_stride(depth, computation, *x);
  const auto slides = [&](const Axis& axis) { return mentions(x->indices.back(), axis.name); };
  if (depth.back().largest() < kMinLastLength && std::ranges::any_of(stage.axes, slides)) {
    const auto longest = std::ranges::max_element(depth, {}, &Axis::largest);
    if (longest->largest() > depth.back().largest()) std::rotate(longest, longest + 1, depth.end());
  }
  return depth;
}

std::optional<Contraction> recognised(const Computation& computation, const Stage& stage, bool may_scale) {
  if (!stage.reduces() || stage.reducer != Reducer::Sum || stage.gathers() ||
      sums_in_doubles(computation.tensors, stage))
    return {};
  std::optional<Contraction> found = TermReader(computation, stage).read(may_scale);
  const auto is_narrow = [](const Operand& operand) { return size_of(arithmetic_type(operand.type)) == 4; };
  if (!found || !is_narrow(found->x) || !is_narrow(found->w)) return {};
  auto& [x, w, batch, depth, scaling] = *found;
  if (is_constant(computation, x.value)) std::swap(x, w);
  for (const Axis& axis : stage.axes) {
    const bool moves_x = mentions(x.value, axis), moves_w = mentions(w.value, axis);
    FusedAxes& own = moves_x ? x.rows : w.rows;
    (moves_x == moves_w ? batch : own).axes.push_back(axis);
  }
  for (Operand* operand : {&x, &w}) sort_by_stride(operand->rows.axes, computation, stage.target);
  depth.axes = depth_of(computation, stage, x);
  return found;
}

}  // namespace

void FusedAxes::bind(const Formula& number, Bindings& positions) const {
  Formula rest = number;
  for (const Axis& axis : std::views::reverse(axes)) {
    positions[axis.name] = &axis == &axes.front() ? rest : mod(rest, axis.extent);
    rest = floor_div(rest, axis.extent);
  }
}

std::optional<Access> Operand::element() const {
  const Value& inner = value.op() == ValueOp::Cast ? value[0] : value;
  return inner.op() == ValueOp::Load ? std::optional(inner.access()) : std::nullopt;
}

bool is_constant(const Computation& computation, const Value& value) {
  return std::ranges::all_of(loads_of(value), [&](const Access& read) {
    const Role role = computation.tensor(read.tensor).role;
    return role == Role::Constant || role == Role::Derived;
  });
}

std::optional<Contraction> contraction_of(const Computation& computation, const Stage& stage) {
  return recognised(computation, stage, true);
}

std::optional<Contraction> matrices_of(const Computation& computation, const Stage& stage) {
  const std::optional<Contraction> found = recognised(computation, stage, false);
  return found && !found->x.rows.axes.empty() && !found->w.rows.axes.empty() ? found : std::nullopt;
}

}  // namespace runnel
