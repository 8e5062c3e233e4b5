#include "engine/schedule/instructions.h"

#include <algorithm>
#include <ranges>

#include "engine/formula/rewrite.h"
#include "engine/schedule/structure.h"

namespace runnel {
namespace {

/// Whether an instruction's operand of that type holds each value.
bool fits(const Operand& operand, DataType type) {
  if (is_floating(type) || is_floating(operand.type) || type == DataType::Normed8)
    return operand.type == type;
  return facts_of(type).lowest <= operand.lowest() && operand.highest() <= facts_of(type).highest;
}

/// Whether a CPU can stage the operand: it is one element, at indices that are linear. Staging converts only
/// floats, since it widens an integer as it is stored.
bool is_plain_element(const Stage& stage, const Operand& operand) {
  const bool converts_integer = operand.value.op() == ValueOp::Cast && !is_floating(operand.type);
  if (!operand.is_nibble && (!operand.element() || converts_integer)) return false;
  const Access element = loads_of(operand.value).front();
  return std::ranges::all_of(element.indices, [&](const Formula& index) {
    return linear_form(index, stage.axis_names()).has_value();
  });
}

/// Tries one instruction on one contraction, on a CPU.
class VectorFit {
 public:
  VectorFit(const Computation& computation, const Stage& stage, MatrixUse use)
      : computation_(computation), stage_(stage), use_(std::move(use)), row_(*use_.instruction) {}

  std::optional<MatrixUse> along(const std::string& lanes) {
    const auto& [x, w, batch, depth, scaling] = use_.product;
    if (w.rows.axes.empty() || (row_.rows > 1 && x.rows.axes.empty()) || !can_be_staged() || !fits_sums())
      return {};
    use_.lanes = lanes.empty() ? w.rows.axes.back() : *std::ranges::find(stage_.axes, lanes, &Axis::name);
    if (!x.rows.axes.empty()) use_.row_axis = x.rows.axes.back();
    // The axis along which the input lies needs no copy. Of the others, the longest wastes the least.
    std::vector<Axis> candidates = stage_.reduce_axes;
    std::ranges::stable_sort(candidates, std::greater{}, [&](const Axis& axis) {
      return std::pair(stride_of(use_.x(), axis) == 1, axis.largest());
    });
    for (const Axis& axis : candidates) {
      if (takes_depth(axis)) return use_;
    }
    return {};
  }

 private:
  const Tensor& tensor_of(const Access& element) const { return computation_.tensor(element.tensor); }
  int64_t stride_of(const Access& element, const Axis& axis) const {
    return step_length(element, tensor_of(element).shape, axis.name);
  }

  bool can_be_staged() const {
    const auto& [x, w, batch, depth, scaling] = use_.product;
    if (x.is_nibble || !is_plain_element(stage_, x) || !is_plain_element(stage_, w)) return false;
    // Staging goes by a tensor's name, so each operand must be the term's only read of its own.
    const std::vector<Access> reads = loads_of(stage_.term);
    const auto is_alone = [&](const Access& element) {
      return std::ranges::count(reads, element.tensor, &Access::tensor) == 1;
    };
    return is_alone(use_.x()) && is_alone(use_.w()) && packs_compactly(computation_, stage_, use_.w());
  }

  /// In short lanes, half of a block's terms go into each part.
  bool fits_sums() const {
    const auto& [x, w, batch, depth, scaling] = use_.product;
    if (row_.fragment != Fragment::ShortLanes) return true;
    if (!scaling) return false;
    if (row_.w == DataType::Normed8) return true;
    if (scaling->blocks.empty()) return false;
    const double terms = point_count(depth.axes) / point_count(scaling->blocks);
    return std::ceil(terms / 2) * -x.lowest() * w.highest() <= INT16_MAX;
  }

  /// Whether the axis is a whole dimension of the element's tensor, and nothing else. Past its end lies
  /// padding.
  bool is_whole_dimension(const Access& element, const Axis& axis) const {
    const auto index = std::ranges::find(element.indices, axis.symbol());
    return index != element.indices.end() && element.fill == 0 &&
           tensor_of(element).shape[index - element.indices.begin()] == axis.extent;
  }

  /// All lanes of a vector, and all terms of a group, are shifted alike.
  bool shifts_evenly(const Axis& depth) const {
    const Value& shift = use_.product.w.value[0][1];
    const auto moves_it = [&](const Axis& axis) { return mentions(shift, axis); };
    return bounds(as_index(shift).value(), stage_.ranges()).within(5) && !moves_it(depth) &&
           std::ranges::none_of(stage_.axes, moves_it);
  }

  /// AMX can do with fewer rows or steps. With very few it loses to the vectors, and it cannot widen weights.
  bool shrink_tiles() {
    constexpr int64_t kMinSide = 4;
    const auto even_part = [](const Size& length, int64_t most) {
      return length.varies() ? most : tiles_needed(length.largest(), tiles_needed(length.largest(), most));
    };
    use_.rows = even_part(use_.row_axis.value().extent, row_.rows);
    use_.steps = even_part(tiles_needed(use_.depth.extent, row_.group), row_.steps);
    return std::min(use_.rows, use_.steps) >= kMinSide && !use_.product.w.is_nibble &&
           size_of(use_.product.w.type) == size_of(row_.w);
  }

  bool takes_depth(const Axis& axis) {
    const Access x = use_.x(), w = use_.w();
    const std::optional<Scaling>& scaling = use_.product.scaling;
    const auto moves = [&](const Formula& index) { return mentions(index, axis.name); };
    const bool is_dimension = std::ranges::count(x.indices, axis.symbol()) == 1;
    const bool is_along_rows = !x.indices.empty() && moves(x.indices.back()) && stride_of(x, axis) == 1;
    const bool counts_blocks = scaling && std::ranges::count(scaling->blocks, axis.name, &Axis::name) > 0;
    if (!w.mentions(axis.name) || std::ranges::count_if(x.indices, moves) != 1 || counts_blocks ||
        !(is_along_rows || is_dimension) || (use_.product.w.is_nibble && !shifts_evenly(axis)))
      return false;
    use_.depth = axis;
    use_.rows = row_.rows;
    use_.steps = row_.steps;
    if (row_.fragment == Fragment::Tiles && !shrink_tiles()) return false;
    // A float past the end must not be multiplied by the added zeros, since it might be infinite.
    const bool can_pad =
        !scaling && is_whole_dimension(w, axis) && (is_integer(row_.sum) || is_whole_dimension(x, axis));
    return axis.extent % use_.terms() == 0 || can_pad;
  }

  const Computation& computation_;
  const Stage& stage_;
  MatrixUse use_;
  const MatrixInstruction& row_;
};

}  // namespace

std::vector<MatrixUse> instructions_for(const Computation& computation, const Stage& stage,
                                        const Target& target, const std::string& lanes) {
  std::optional<Contraction> product =
      target.has_own_memory() ? matrices_of(computation, stage) : contraction_of(computation, stage);
  if (!product) return {};
  const auto has_lanes = [&](const Operand& operand) {
    return std::ranges::count(operand.rows.axes, lanes, &Axis::name) > 0;
  };
  if (has_lanes(product->x)) std::swap(product->x, product->w);
  if (!lanes.empty() && !has_lanes(product->w)) return {};
  std::vector<MatrixUse> uses;
  for (const MatrixInstruction* row : matrix_instructions_of(target)) {
    const bool is_wanted = uses.empty() || (uses.size() == 1 && row->fragment == Fragment::Tiles);
    if (!is_wanted || !fits(product->x, row->x) || !fits(product->w, row->w)) continue;
    if (row->fragment == Fragment::Warp) {
      uses.push_back({row, *product});
    } else if (const std::optional<MatrixUse> use =
                   VectorFit(computation, stage, {row, *product}).along(lanes)) {
      uses.push_back(*use);
    }
  }
  return uses;
}

void pad_for(const MatrixUse& use, Stage& stage) {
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
  lengthen(stage.reduce_axes, use.depth, use.terms());
  if (use.row_axis && lengthen(stage.axes, *use.row_axis, use.rows))
    stage.guards.push_back({use.row_axis->symbol(), use.row_axis->extent});
}

}  // namespace runnel
