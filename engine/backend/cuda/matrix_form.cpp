#include "engine/backend/cuda/matrix_form.h"

#include <algorithm>
#include <cmath>

#include "engine/backend/cuda/rules.h"
#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/typing.h"

namespace runnel::gpu {
namespace {

/// A shorter part would be mostly the start and the end of its pipeline.
constexpr int64_t kMinPartDepth = 128;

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
  Restater(const Computation& computation, size_t position, const FormChoices& choices)
      : choices_(choices),
        form_{computation, {}, {}, {}, 1, {}},
        position_(position),
        stage_(computation.stages[position]),
        sum_type_(reduction_type(computation.tensors, stage_)) {
    read_matrices();
  }

  std::optional<MatrixForm> run() {
    if (choices_.copies_inputs) {
      for (const bool is_x : {true, false}) copy_input(is_x);
      if (added_.empty()) return {};
    }

    for (int64_t parts = 2; parts <= std::min(choices_.most_parts,
                                              depth_.extent.varies() ? 1 : depth_.largest() / kMinPartDepth);
         ++parts) {
      if (depth_.extent % (parts * std::max<int64_t>(step(), 32)) == 0) form_.parts = parts;
    }
    if (choices_.most_parts > 1 && form_.parts == 1) return {};

    const Value x = add_panel(true), w = add_panel(false);
    add_product(x * w);
    std::vector<Stage>& stages = form_.computation.stages;
    stages.insert(stages.erase(stages.begin() + static_cast<ptrdiff_t>(position_)), added_.begin(),
                  added_.end());
    const auto is_too_large = [](const Tensor& tensor) {
      return element_count(tensor.shape).largest() > kMaxElements;
    };
    return std::ranges::any_of(form_.computation.tensors, is_too_large) ? std::nullopt : std::optional(form_);
  }

 private:
  const MatrixInstruction* instruction() const { return choices_.instruction; }
  /// The depth that a thread takes at once.
  int64_t step() const {
    return instruction() == nullptr ? kGpuVectorWidth : instruction()->steps * instruction()->group;
  }
  const Tensor& tensor_of(const Access& access) const { return form_.computation.tensor(access.tensor); }
  Operand& operand(bool is_x) { return is_x ? matrices_.x : matrices_.w; }
  Axis rows_of(bool is_x) { return {is_x ? "m" : "n", operand(is_x).rows.extent()}; }
  DataType type_of(bool is_x) const {
    return instruction() == nullptr ? sum_type_ : is_x ? instruction()->x : instruction()->w;
  }

  void read_matrices() {
    matrices_ = matrices_of(form_.computation, stage_).value();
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

  Access add_stage(const std::string& name, const std::vector<Axis>& axes, Role role, DataType type,
                   const Value& result) {
    Stage& stage = added_.emplace_back(
        Stage{.target = {form_.computation.fresh_name(name), {}}, .axes = axes, .result = result});
    for (const Axis& axis : axes) stage.target.indices.push_back(axis.symbol());
    form_.computation.tensors.push_back({stage.target.tensor, shape_of(axes), role, type});
    return stage.target;
  }

  /// An operand at (b, row, k). Past the true depth it is 0, since 0 times an infinite neighbour would be
  /// NaN.
  Value at_matrix_position(bool is_x) {
    Value value = map_formulas(operand(is_x).value, substitution(positions()));
    const Size depth = matrices_.depth.extent();
    if (depth == depth_.extent) return value;
    const std::optional<Access> element = operand(is_x).element();
    if (!element || element->indices.empty() || varies(tensor_of(*element).shape) || depth.varies() ||
        (element->fill != 0 && (!is_x || is_floating(sum_type_))))
      return select(Value::index(less(depth_.symbol(), depth)), with_every_check(value), 0);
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

  /// Gives an input a copy with a reduction axis last, in whole runs and in the instruction's type.
  void copy_input(bool is_x) {
    const std::optional<Access> element = operand(is_x).element();
    const Value fetched = as_fetched(at_matrix_position(is_x));
    if (!element || is_constant(form_.computation, fetched) || is_fetched_in_runs(fetched, depth_, is_x) ||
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
      if (!read || read->fill != 0 || !dimension_of(*read, *last) || !std::isfinite(element->fill)) return;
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
    Access copy = add_stage(element->tensor + "_copy", stored, Role::Temporary, type_of(is_x), converted);
    added_.back().axes = axes;  // Adjacent threads read adjacent elements.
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

  std::vector<Axis> matrix_axes(const Axis& rows, bool transposed) const {
    std::vector<Axis> axes{transposed ? depth_ : rows, transposed ? rows : depth_};
    if (batch_.extent != 1) axes.insert(axes.begin(), batch_);
    return axes;
  }

  /// Returns the factor that the product reads from it.
  Value add_panel(bool is_x) {
    const Axis rows = rows_of(is_x);
    const std::optional<Access> element = operand(is_x).element();
    const std::string name =
        loads_of(operand(is_x).value).empty() ? "index" : loads_of(operand(is_x).value).front().tensor;
    DataType type = type_of(is_x);
    Value value = at_matrix_position(is_x);
    Panel& panel = is_x ? form_.x : form_.w;
    panel = {"", rows, false, false, run_of(type)};
    if (element && is_constant(form_.computation, value) &&
        packs_compactly(form_.computation, stage_, *element)) {
      // Plain multiply-adds load four adjacent columns at once, and widen narrow weights as they fetch them.
      panel.transposed = panel.lies_along_rows = instruction() == nullptr;
      const Axis whole_runs{rows.name,
                            panel.transposed ? in_whole_tiles(rows.extent, panel.run) : rows.extent};
      const Access packed =
          add_stage(name + "_packed", matrix_axes(whole_runs, panel.transposed), Role::Derived,
                    instruction() == nullptr ? operand(is_x).type : type, with_every_check(value));
      form_.helpers[packed.tensor] = "";
      value = Value::load(packed);
    } else if (const Value fetched = as_fetched(value); fetched.op() == ValueOp::Load) {
      value = fetched;
      if (type == DataType::Tf32) type = tensor_of(*element).type;
      const auto stride = [&](const FusedAxes& fused) {
        return step_length(*element, tensor_of(*element).shape, fused.axes.back().name);
      };
      const bool along_rows = is_fetched_in_runs(value, rows, is_x);
      panel.lies_along_rows = !is_fetched_in_runs(value, depth_, is_x) &&
                              (along_rows || stride(operand(is_x).rows) < stride(matrices_.depth));
      panel.transposed =
          panel.lies_along_rows && may_transpose(is_x) && (along_rows || instruction() == nullptr);
      panel.is_gathered = !is_fetched_in_runs(value, panel.transposed ? rows : depth_, is_x);
      if (instruction() == nullptr && panel.is_gathered) panel.run = 1;
    }
    Access read =
        add_stage(name + "_shared", matrix_axes(rows, panel.transposed), Role::Temporary, type, value);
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
      const Access sums =
          add_stage(last.target.tensor + "_parts", axes, Role::Temporary, sum_type_, Value::reduced());
      added_.back().reduce_axes = std::exchange(last.reduce_axes, {parts});
      added_.back().term = std::exchange(last.term, Value::load(sums));
      form_.helpers[std::exchange(form_.product, sums.tensor)] = axes.back().name;
    }
    added_.push_back(last);
  }

  const FormChoices& choices_;
  MatrixForm form_;
  size_t position_;
  Stage stage_;
  DataType sum_type_;
  Contraction matrices_;
  Axis batch_{}, depth_{};
  std::vector<Stage> added_;
};

}  // namespace

std::optional<MatrixForm> matrix_form(const Computation& computation, size_t position,
                                      const FormChoices& choices) {
  return Restater(computation, position, choices).run();
}

}  // namespace runnel::gpu
