#include "engine/backend/cuda/matrix_form.h"

#include <algorithm>
#include <cmath>

#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"
#include "engine/schedule/fuse_in_tile.h"
#include "engine/schedule/staging.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/typing.h"

namespace runnel::gpu {
namespace {

/// A shorter part would be mostly the start and the end of its pipeline.
constexpr int64_t kMinPartDepth = 128;
constexpr int64_t kMaxParts = 16;

/// Panels must divide the depth, so an odd one is made up with zeros, to the roundest length that wastes
/// little.
Size padded_depth(const Size& depth, int64_t step) {
  if (depth % std::max<int64_t>(step, 16) == 0) return depth;
  if (depth.varies()) return in_whole_tiles(depth, std::max<int64_t>(step, 32));
  int64_t tile = 64;
  while (tile > step && in_whole_tiles(depth, tile) > depth + depth / 8) tile /= 2;
  return in_whole_tiles(depth, tile);
}

Value with_every_check(const Value& value) {
  return map_loads(value, [](Access access) {
    for (size_t d = 0; d < access.indices.size(); ++d) access.checked |= 1U << d;
    return Value::load(std::move(access));
  });
}

class Restater {
 public:
  Restater(Computation& computation, const Computation& written, const Stage& product, const Target& target)
      : computation_(computation),
        written_(written),
        stage_(product),
        sum_type_(reduction_type(computation.tensors, stage_)),
        multiprocessors_(target.gpu.multiprocessors) {
    const std::vector<MatrixUse> uses = instructions_for(written, product, target);
    if (!uses.empty()) form_.instruction = uses.front().instruction;
    read_matrices();
  }

  MatrixForm run(const FormChoices& choices) {
    const Stage* of_x = choices.fuses_producers ? producer_in(matrices_.x.value) : nullptr;
    const Stage* of_w = choices.fuses_producers ? producer_in(matrices_.w.value) : nullptr;
    if (choices.copies_inputs && of_x == nullptr) copy_input(true, of_w == nullptr);
    if (choices.copies_inputs && of_w == nullptr) copy_input(false, of_x == nullptr);
    if (choices.splits) form_.parts = most_parts();
    const Value x = add_panel(true, of_x), w = add_panel(false, of_w);
    add_product(x * w);
    return form_;
  }

 private:
  const MatrixInstruction* instruction() const { return form_.instruction; }
  /// The depth that a thread takes at once.
  int64_t step() const {
    return instruction() == nullptr ? kGpuVectorWidth : instruction()->steps * instruction()->group;
  }
  const Tensor& tensor_of(const Access& access) const { return computation_.tensor(access.tensor); }
  Operand& operand(bool is_x) { return is_x ? matrices_.x : matrices_.w; }
  Axis rows_of(bool is_x) { return {is_x ? "m" : "n", operand(is_x).rows.extent()}; }
  DataType type_of(bool is_x) const {
    return instruction() == nullptr ? sum_type_ : is_x ? instruction()->x : instruction()->w;
  }

  void read_matrices() {
    matrices_ = matrices_of(computation_, stage_).value();
    batch_ = {"b", matrices_.batch.extent()};
    depth_ = {"k", padded_depth(matrices_.depth.extent(), step())};
  }

  Bindings positions() {
    Bindings all;
    matrices_.batch.bind(batch_.extent != 1 ? batch_.symbol() : 0, all);
    matrices_.depth.bind(depth_.symbol(), all);
    for (const bool is_x : {true, false}) operand(is_x).rows.bind(rows_of(is_x).symbol(), all);
    return all;
  }

  /// Splitting is worth a try if tiles of 64 by 64 would leave multiprocessors without two blocks.
  int64_t most_parts() const {
    if (depth_.extent.varies()) return 1;
    const int64_t blocks = tiles_needed(static_cast<int64_t>(point_count(stage_.axes)), int64_t{64} * 64);
    int64_t parts = std::min({2 * multiprocessors_ / blocks, kMaxParts, depth_.largest() / kMinPartDepth});
    while (parts > 1 && depth_.extent % (parts * std::max<int64_t>(step(), 32)) != 0) --parts;
    return std::max<int64_t>(parts, 1);
  }

  /// The stage of a tensor in `value` that a panel can compute, or null.
  const Stage* producer_in(const Value& value) const {
    for (const Access& read : loads_of(value)) {
      if (can_inline(written_, read)) return &written_.stage(read.tensor);
    }
    return nullptr;
  }

  Stage& add_stage(const std::string& name, const Stage& stage, DataType type) {
    return add_stage_before(computation_, stage_.target.tensor, name, stage, type);
  }

  /// 0 times an infinite neighbour would be NaN.
  Value zero_past_depth(const Value& value) const {
    return select(Value::index(less(depth_.symbol(), matrices_.depth.extent())), with_every_check(value), 0);
  }

  /// An operand at (b, row, k). Past the true depth it is 0.
  Value at_matrix_position(bool is_x) {
    Value value = map_formulas(operand(is_x).value, substitution(positions()));
    const Size depth = matrices_.depth.extent();
    if (depth == depth_.extent) return value;
    const std::optional<Access> element = operand(is_x).element();
    if (!element || element->indices.empty() || varies(tensor_of(*element).shape) || depth.varies() ||
        (element->fill != 0 && (!is_x || is_floating(sum_type_))))
      return zero_past_depth(value);
    // An index that is pushed out of its dimension keeps the read a plain one, which can be asynchronous.
    const double lowest = bounds(substitute(element->indices.back(), positions()), matrix_ranges(is_x)).low;
    const int64_t push = in_whole_tiles(
        tensor_of(*element).shape.back() - static_cast<int64_t>(std::min(lowest, 0.0)), kGpuVectorBytes);
    return map_loads(with_every_check(value), [&](Access access) {
      access.indices.back() += floor_div(depth_.symbol(), depth) * push;
      return Value::load(std::move(access));
    });
  }

  Ranges matrix_ranges(bool is_x) { return Stage{{}, {batch_, rows_of(is_x), depth_}}.ranges(); }

  /// Whether `value` is an element that needs no converting, and lies in aligned runs along `axis`.
  bool is_fetched_in_runs(const Value& value, const Axis& axis, bool is_x) {
    const DataType type = type_of(is_x);
    if (value.op() != ValueOp::Load || size_of(tensor_of(value.access()).type) != size_of(type)) return false;
    Ranges ranges = matrix_ranges(is_x);
    ranges["lane"] = {0, static_cast<double>(run_of(type) - 1)};
    ranges[axis.name].high = std::floor(ranges[axis.name].high / static_cast<double>(run_of(type)));
    const Value in_runs = map_formulas(
        value, substitution({{axis.name, axis.symbol() * run_of(type) + Formula::symbol("lane")}}));
    const Shape& shape = tensor_of(value.access()).shape;
    return is_one_vector(in_runs.access(), std::vector<Formula>(shape.begin(), shape.end()), "lane",
                         run_of(type), ranges);
  }

  /// `ldmatrix` can transpose only elements of 16 bits.
  bool may_transpose(bool is_x) const { return instruction() == nullptr || size_of(type_of(is_x)) == 2; }

  /// TF32 has float32's size, so it is fetched as it is, and rounded in registers.
  static Value as_fetched(const Value& value) {
    return value.op() == ValueOp::Cast && value.cast_type() == DataType::Tf32 &&
                   value[0].op() == ValueOp::Load
               ? value[0]
               : value;
  }

  /// Gives an input a copy with a reduction axis last, in whole runs and in the instruction's type. That may
  /// lengthen the axis only if the other operand is read from memory, where a check can stop at the old end.
  void copy_input(bool is_x, bool other_is_read) {
    const std::optional<Access> element = operand(is_x).element();
    const Value fetched = as_fetched(at_matrix_position(is_x));
    if (!element || is_constant(computation_, fetched) || is_fetched_in_runs(fetched, depth_, is_x) ||
        (may_transpose(is_x) && is_fetched_in_runs(fetched, rows_of(is_x), is_x)))
      return;
    Axis* last = nullptr;
    for (Axis& axis : stage_.reduce_axes) {
      if (dimension_of(*element, axis) && (last == nullptr || axis.largest() > last->largest())) last = &axis;
    }
    if (last == nullptr || last->extent.varies()) return;
    const size_t moved = dimension_of(*element, *last).value();
    const int64_t length = in_whole_tiles(last->extent, run_of(type_of(is_x)));
    Value other = operand(!is_x).value;
    if (length != last->extent) {
      const std::optional<Access> read = operand(!is_x).element();
      if (!other_is_read || !read || read->fill != 0 || !dimension_of(*read, *last) ||
          !std::isfinite(element->fill))
        return;
      other = with_every_check(other);
    }

    std::vector<Axis> axes;
    Access source{element->tensor, {}, 1U << moved};
    for (size_t d = 0; d < element->indices.size(); ++d)
      source.indices.push_back(
          axes.emplace_back(Axis{copy_axis(d), d == moved ? Size(length) : tensor_of(*element).shape[d]})
              .symbol());
    const Value converted =
        map_loads(operand(is_x).value, [&](const Access&) { return Value::load(source); });
    std::vector<Axis> stored = axes;
    std::rotate(stored.begin() + static_cast<ptrdiff_t>(moved),
                stored.begin() + static_cast<ptrdiff_t>(moved) + 1, stored.end());
    Stage& copying = add_stage(element->tensor + "_copy", {.target = {}, .axes = stored, .result = converted},
                               type_of(is_x));
    copying.axes = axes;  // Adjacent threads read adjacent elements.
    Access copy = copying.target;
    form_.has_copies = true;
    form_.helpers[copy.tensor] = copy_axis(moved);

    copy.fill = element->fill;
    for (size_t d = 0; d < stored.size(); ++d) {
      const auto from =
          static_cast<size_t>(std::ranges::find(axes, stored[d].name, &Axis::name) - axes.begin());
      copy.indices[d] = element->indices[from];
      copy.checked |= element->is_checked(from) ? 1U << d : 0;
    }
    last->extent = length;
    stage_.term = is_x ? Value::load(copy) * other : other * Value::load(copy);
    read_matrices();
  }

  /// The dimension that `axis` alone indexes, from its start to its end or beyond.
  std::optional<size_t> dimension_of(const Access& element, const Axis& axis) const {
    const auto d =
        static_cast<size_t>(std::ranges::find(element.indices, axis.symbol()) - element.indices.begin());
    return d < element.indices.size() && never_negative(axis.extent - tensor_of(element).shape[d])
               ? std::optional(d)
               : std::nullopt;
  }

  std::vector<Axis> axes_of(const Panel& panel) const {
    Axis rows = panel.rows;
    if (panel.packed_as && panel.transposed) rows.extent = in_whole_tiles(rows.extent, panel.run);
    std::vector<Axis> axes{panel.transposed ? depth_ : rows, panel.transposed ? rows : depth_};
    if (batch_.extent != 1) axes.insert(axes.begin(), batch_);
    return axes;
  }

  /// Whether a step along the operand's rows moves `source` less far than one along the depth.
  bool lies_along_rows(const Access& source, bool is_x) {
    const auto stride = [&](const FusedAxes& fused) {
      return step_length(source, tensor_of(source).shape, fused.axes.back().name);
    };
    return stride(operand(is_x).rows) < stride(matrices_.depth);
  }

  // Each of the next three says how its panel is laid out, and returns the stage that fills it.

  Stage packed_panel(bool is_x, Panel& panel) {
    // Plain multiply-adds load four adjacent columns at once, and widen narrow weights as they fetch them.
    panel.transposed = panel.lies_along_rows = instruction() == nullptr;
    panel.packed_as = instruction() == nullptr ? operand(is_x).type : type_of(is_x);
    return {.target = {}, .axes = {}, .result = with_every_check(at_matrix_position(is_x))};
  }

  Stage fetched_panel(bool is_x, const Value& value, Panel& panel) {
    const bool along_rows = is_fetched_in_runs(value, panel.rows, is_x);
    panel.lies_along_rows = !is_fetched_in_runs(value, depth_, is_x) &&
                            (along_rows || lies_along_rows(operand(is_x).element().value(), is_x));
    panel.transposed =
        panel.lies_along_rows && may_transpose(is_x) && (along_rows || instruction() == nullptr);
    panel.is_gathered = !is_fetched_in_runs(value, panel.transposed ? panel.rows : depth_, is_x);
    if (instruction() == nullptr && panel.is_gathered) panel.run = 1;
    return {.target = {}, .axes = {}, .result = value};
  }

  Stage computed_panel(bool is_x, const Stage& producer, Panel& panel) {
    Stage filling =
        with_inlined({.target = {}, .axes = {}, .result = operand(is_x).value}, written_, producer);
    const std::vector<Access> sources = filling.loads();
    const auto bytes = [&](const Access& source) { return tensor_of(source).bytes().largest(); };
    panel.lies_along_rows = !sources.empty() && lies_along_rows(std::ranges::max(sources, {}, bytes), is_x);
    panel.transposed = panel.lies_along_rows && instruction() == nullptr;
    panel.is_gathered = true;
    if (panel.transposed) panel.run = 1;
    map_formulas(filling, substitution(positions()));
    if (matrices_.depth.extent() != depth_.extent) {
      filling.term = with_every_check(filling.term);
      filling.result = zero_past_depth(filling.result);
    }
    remove_stage(computation_, producer.target.tensor);
    form_.has_producers = true;
    return filling;
  }

  /// Returns the factor that the product reads from it.
  Value add_panel(bool is_x, const Stage* producer) {
    const std::optional<Access> element = operand(is_x).element();
    const std::vector<Access> reads = loads_of(operand(is_x).value);
    const std::string name = reads.empty() ? "index" : reads.front().tensor;
    DataType type = type_of(is_x);
    Panel& panel = is_x ? form_.x : form_.w;
    panel = {.rows = rows_of(is_x), .run = run_of(type)};
    Stage filling{.target = {}, .axes = {}, .result = at_matrix_position(is_x)};
    if (producer != nullptr) {
      filling = computed_panel(is_x, *producer, panel);
    } else if (element && is_constant(computation_, filling.result) &&
               packs_compactly(computation_, stage_, *element)) {
      filling = packed_panel(is_x, panel);
    } else if (const Value fetched = as_fetched(filling.result); fetched.op() == ValueOp::Load) {
      if (type == DataType::Tf32) type = tensor_of(*element).type;
      filling = fetched_panel(is_x, fetched, panel);
    }
    filling.axes = axes_of(panel);
    Access read = add_stage(name + "_shared", filling, type).target;
    panel.stage = read.tensor;
    if (form_.parts > 1)
      std::ranges::replace(read.indices, depth_.symbol(),
                           Formula::symbol("p") * (depth_.extent / form_.parts) + depth_.symbol());
    return type == type_of(is_x) ? Value::load(read) : Value::cast(type_of(is_x), Value::load(read));
  }

  void add_product(const Value& term) {
    const auto stride = [&](bool is_x) {
      return step_length(stage_.target, tensor_of(stage_.target).shape, operand(is_x).rows.axes.back().name,
                         0);
    };
    const bool rows_first = stride(true) >= stride(false);
    std::vector<Axis> axes{rows_of(rows_first), rows_of(!rows_first)};
    if (batch_.extent != 1) axes.insert(axes.begin(), batch_);
    Stage last = stage_;
    map_formulas(last, substitution(positions()));
    last.axes = axes;
    last.reduce_axes = {{depth_.name, depth_.extent / form_.parts}};
    last.term = term;
    form_.product = last.target.tensor;
    if (form_.parts > 1) {
      const Axis parts{"p", form_.parts};
      axes.insert(axes.begin(), parts);
      Stage& sums = add_stage(last.target.tensor + "_parts", {.target = {}, .axes = axes}, sum_type_);
      sums.reduce_axes = std::exchange(last.reduce_axes, {parts});
      sums.term = std::exchange(last.term, Value::load(sums.target));
      form_.helpers[std::exchange(form_.product, sums.target.tensor)] = axes.back().name;
    }
    computation_.stage(last.target.tensor) = last;
  }

  Computation& computation_;
  const Computation& written_;
  Stage stage_;
  DataType sum_type_;
  int64_t multiprocessors_;
  MatrixForm form_;
  Contraction matrices_;
  Axis batch_{}, depth_{};
};

}  // namespace

std::optional<MatrixForm> restate_as_matrices(Computation& restated, const Computation& written,
                                              const Stage& product, const FormChoices& choices,
                                              const Target& target) {
  Computation changed = restated;
  MatrixForm form = Restater(changed, written, product, target).run(choices);
  const auto is_too_large = [](const Tensor& tensor) {
    return element_count(tensor.shape).largest() > kMaxElements;
  };
  if (std::ranges::any_of(changed.tensors, is_too_large)) return {};
  restated = std::move(changed);
  return form;
}

}  // namespace runnel::gpu
