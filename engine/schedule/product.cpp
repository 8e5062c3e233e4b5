#include "engine/schedule/product.h"

#include <algorithm>
#include <ranges>

#include "engine/formula/rewrite.h"
#include "engine/schedule/knob.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// The last spatial axis that moves `own` and not `other`.
std::optional<Axis> own_axis(const Stage& stage, const Factor& own, const Factor& other) {
  for (const Axis& axis : std::views::reverse(stage.axes)) {
    if (own.element.mentions(axis.name) && !other.element.mentions(axis.name)) return axis;
  }
  return {};
}

bool is_linear(const Access& access, const Stage& stage) {
  return std::ranges::all_of(access.indices, [&](const Formula& index) {
    return !mentions(index, kGathered) && linear_form(index, stage.axis_names());
  });
}

/// Whether an axis is a whole dimension of the element's tensor, and nothing else. Past its end lies padding.
bool is_whole_dimension(const Computation& computation, const Access& element, const Axis& axis) {
  const auto index = std::ranges::find(element.indices, axis.symbol());
  return index != element.indices.end() &&
         computation.tensor(element.tensor).shape[index - element.indices.begin()] == axis.extent &&
         element.fill == 0;
}

/// Half of a block's terms go into each part.
bool fits_short_lanes(const Stage& stage, const Product& product) {
  const double terms = point_count(std::span(stage.reduce_axes).subspan(1));
  return product.is_scaled && std::ceil(terms / 2) * -product.x.lowest() * product.w.highest() <= INT16_MAX;
}

std::optional<MatrixUse> use_of(const MatrixInstruction& row, const Computation& computation,
                                const Product& product) {
  const Stage& stage = computation.stages.front();
  if (!product.x.fits(row.x) || !product.w.fits(row.w) || (row.rows > 1 && !product.rows)) return {};
  if (row.fragment == Fragment::ShortLanes && !fits_short_lanes(stage, product)) return {};
  MatrixUse use{&row, row.rows, row.steps};
  if (row.fragment == Fragment::Tiles) {
    const Access& x = product.x.element;
    if (stride_along(x, computation.tensor(x.tensor).shape, product.rows.value().name).value().varies())
      return {};
    // With few rows or steps it loses to the vectors, and it cannot widen its weights.
    constexpr int64_t kMinSide = 4;
    const auto even_part = [](int64_t length, int64_t most) {
      return tiles_needed(length, tiles_needed(length, most));
    };
    use = {&row, product.rows.value().extent.varies() ? row.rows : even_part(product.rows->extent, row.rows),
           even_part(tiles_needed(product.depth.extent, row.group), row.steps)};
    if (std::min(use.rows, use.steps) < kMinSide || product.w.mask != 0 ||
        size_of(product.w.stored) != size_of(row.w))
      return {};
  }
  // A float past the end must not be multiplied by the added zeros, since it might be infinite.
  const bool can_pad =
      !product.is_scaled && is_whole_dimension(computation, product.w.element, product.depth) &&
      (is_integer(row.sum) || is_whole_dimension(computation, product.x.element, product.depth));
  return product.depth.extent % use.depth() == 0 || can_pad ? std::optional(use) : std::nullopt;
}

}  // namespace

bool Factor::fits(DataType operand) const {
  if (is_floating(operand) || is_floating(type)) return operand == type;
  return facts_of(operand).lowest <= lowest() && highest() <= facts_of(operand).highest;
}

std::optional<Factor> factor_of(const Value& value,
                                const std::function<DataType(const Access&)>& stored_type) {
  if (value.op() == ValueOp::Load)
    return Factor{value.access(), stored_type(value.access()), stored_type(value.access())};
  if (value.op() == ValueOp::Cast && value[0].op() == ValueOp::Load) {
    Factor factor = factor_of(value[0], stored_type).value();
    if (value.cast_type() == DataType::Int32 && is_integer(factor.type) && size_of(factor.type) < 4)
      return factor;
    factor.type = value.cast_type();
    return factor.type == DataType::Bfloat16 ? std::optional(factor) : std::nullopt;
  }
  constexpr int kNibble = 15;
  const bool is_nibble = value.op() == ValueOp::BitAnd && value[1].op() == ValueOp::Constant &&
                         value[1].constant() == kNibble && value[0].op() == ValueOp::ShiftRight &&
                         value[0][0].op() == ValueOp::Load && value[0][1].op() == ValueOp::Index;
  if (!is_nibble || stored_type(value[0][0].access()) != DataType::Uint8) return {};
  return Factor{value[0][0].access(), DataType::Uint8, DataType::Uint8, value[0][1], kNibble};
}

std::optional<ScaledTerm> as_scaled(const Value& term) {
  if (term.op() != ValueOp::Mul || term[0].op() != ValueOp::Sub) return {};
  const Value& converted = term[0][0];
  if (converted.op() != ValueOp::Cast || converted.cast_type() != DataType::Float32 ||
      converted[0].op() != ValueOp::Mul)
    return {};
  return ScaledTerm{converted[0], term[0][1], term[1]};
}

std::optional<Product> product_of(const Computation& computation) {
  const Stage& stage = computation.stages.front();
  if (computation.stages.size() > 1 || !stage.reduces() || stage.reducer != Reducer::Sum ||
      stage.term.op() != ValueOp::Mul)
    return {};
  const std::optional<ScaledTerm> scaled = as_scaled(stage.term);
  const Value term = scaled ? scaled->product : stage.term;
  const auto stored_type = [&](const Access& access) { return computation.tensor(access.tensor).type; };
  std::optional<Factor> x = factor_of(term[0], stored_type), w = factor_of(term[1], stored_type);
  if (!x || !w || x->element.tensor == w->element.tensor) return {};
  if (computation.tensor(x->element.tensor).role == Role::Constant) std::swap(x, w);
  const std::optional<Axis> lanes = own_axis(stage, *w, *x);
  if (!lanes || x->mask != 0 || x->element.indices.empty() || !is_linear(x->element, stage) ||
      !is_linear(w->element, stage) || !packs_compactly(computation, stage, w->element))
    return {};
  const auto depth = std::ranges::find_if(stage.reduce_axes, [&](const Axis& axis) {
    return w->element.mentions(axis.name) && mentions(x->element.indices.back(), axis.name) &&
           stride_along(x->element, computation.tensor(x->element.tensor).shape, axis.name) == 1;
  });
  if (depth == stage.reduce_axes.end() || varies(shape_of(stage.reduce_axes))) return {};
  Product product{*x, *w, *lanes, *depth, own_axis(stage, *x, *w)};
  if (w->mask != 0) {
    const Interval shifts = bounds(w->shift.formula(), stage.ranges());
    const auto moves_shift = [&](const Axis& axis) { return mentions(w->shift, axis); };
    if (!shifts.within(5) || moves_shift(*depth) || std::ranges::any_of(stage.axes, moves_shift)) return {};
  }
  if (!scaled) return product;
  product.is_scaled = true;
  const Value outside = scaled->offset * scaled->scale;
  // A block's sum must not overflow, since the terms as written are floats.
  const std::span<const Axis> block = std::span(stage.reduce_axes).subspan(1);
  const bool fits =
      point_count(block) * (x->highest() - x->lowest()) * (w->highest() - w->lowest()) <= INT32_MAX;
  const auto is_operand = [&](const Access& read) {
    return read.tensor == x->element.tensor || read.tensor == w->element.tensor;
  };
  if (!fits || depth == stage.reduce_axes.begin() || std::ranges::any_of(loads_of(outside), is_operand) ||
      std::ranges::any_of(block, [&](const Axis& axis) { return mentions(outside, axis); }))
    return {};
  return product;
}

std::vector<MatrixUse> instructions_for(const Computation& computation, const Product& product,
                                        const Target& target) {
  std::vector<MatrixUse> uses;
  for (const MatrixInstruction* row : matrix_instructions_of(target)) {
    const bool is_wanted = uses.empty() || (uses.size() == 1 && row->fragment == Fragment::Tiles);
    if (const std::optional<MatrixUse> use = is_wanted ? use_of(*row, computation, product) : std::nullopt)
      uses.push_back(*use);
  }
  return uses;
}

Computation padded_for(Computation computation, const Product& product, const MatrixUse& use) {
  Stage& stage = computation.stages.front();
  const auto lengthen = [&](std::vector<Axis>& axes, const Axis& axis, int64_t part) {
    if (axis.extent % part == 0) return false;
    std::ranges::find(axes, axis.name, &Axis::name)->extent = in_whole_tiles(axis.extent, part);
    stage.term = map_loads(stage.term, [&](Access access) {
      for (size_t d = 0; d < access.indices.size(); ++d)
        access.checked |= mentions(access.indices[d], axis.name) ? 1U << d : 0;
      return Value::load(std::move(access));
    });
    return true;
  };
  lengthen(stage.reduce_axes, product.depth, use.depth());
  if (product.rows && lengthen(stage.axes, *product.rows, use.rows))
    stage.guards.push_back({product.rows->symbol(), product.rows->extent});
  return computation;
}

}  // namespace runnel
