#include "engine/schedule/matrices.h"

#include <algorithm>
#include <ranges>

#include "engine/formula/rewrite.h"
#include "engine/schedule/product.h"
#include "engine/schedule/summation.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// Without a cast that only widens an element.
Operand operand_of(const Computation& computation, const Stage& stage, Value value) {
  const auto type = [&](const Value& part) {
    return own_type(part, leaf_types(computation.tensors, stage))
        .value_or(reduction_type(computation.tensors, stage));
  };
  if (value.op() == ValueOp::Cast && value.cast_type() == arithmetic_type(type(value[0])))
    value = Value(value[0]);
  return {value, type(value), {}};
}

/// The axes in the order of their strides in `element`. Those that move it by no fixed stride come first.
void sort_by_stride(std::vector<Axis>& axes, const Computation& computation, const Access& element) {
  std::ranges::stable_sort(axes, std::greater{}, [&](const Axis& axis) {
    const int64_t stride = step_length(element, computation.tensor(element.tensor).shape, axis.name, 0);
    return stride == 0 ? kMaxElements : stride;
  });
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

std::optional<Matrices> matrices_of(const Computation& computation, const Stage& stage) {
  if (!stage.reduces() || stage.reducer != Reducer::Sum || stage.term.op() != ValueOp::Mul ||
      stage.gathers() || sums_in_doubles(computation.tensors, stage))
    return {};
  Matrices found{operand_of(computation, stage, stage.term[0]),
                 operand_of(computation, stage, stage.term[1]),
                 {},
                 {stage.reduce_axes}};
  if (is_constant(computation, found.x.value)) std::swap(found.x, found.w);
  for (const Axis& axis : stage.axes) {
    const bool moves_x = mentions(found.x.value, axis), moves_w = mentions(found.w.value, axis);
    (moves_x == moves_w ? found.batch : moves_x ? found.x.rows : found.w.rows).axes.push_back(axis);
  }
  const auto is_narrow = [](const Operand& operand) { return size_of(arithmetic_type(operand.type)) == 4; };
  if (found.x.rows.axes.empty() || found.w.rows.axes.empty() || !is_narrow(found.x) || !is_narrow(found.w))
    return {};

  // The depth follows the input through memory. But a short last axis, such as a filter's taps, would give
  // each step other bounds checks, so it yields to the longest.
  constexpr int64_t kMinLastLength = 8;
  std::vector<Axis>& depth = found.depth.axes;
  const std::optional<Access> x = found.x.element();
  if (x) sort_by_stride(depth, computation, *x);
  const auto slides = [&](const Axis& axis) { return x && mentions(x->indices.back(), axis.name); };
  if (x && !x->indices.empty() && depth.back().largest() < kMinLastLength &&
      std::ranges::any_of(stage.axes, slides)) {
    const auto longest = std::ranges::max_element(depth, {}, &Axis::largest);
    if (longest->largest() > depth.back().largest()) std::rotate(longest, longest + 1, depth.end());
  }
  for (Operand* operand : {&found.x, &found.w}) sort_by_stride(operand->rows.axes, computation, stage.target);
  return found;
}

const MatrixInstruction* warp_instruction_for(const Matrices& matrices, const Target& target) {
  const auto fits = [](const Operand& operand, DataType type) {
    return Factor{{}, operand.type, operand.type}.fits(type);
  };
  for (const MatrixInstruction* row : matrix_instructions_of(target)) {
    if (row->fragment == Fragment::Warp && fits(matrices.x, row->x) && fits(matrices.w, row->w)) return row;
  }
  return nullptr;
}

}  // namespace runnel
