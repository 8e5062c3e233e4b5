#include "engine/tensor/computation.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

/// A quarter of an hour for one run at 10 GFLOP/s: nothing larger can be tuned by timing it.
constexpr double kMaxFlops = 1e13;

void validate_access(const Computation& computation, const Stage& stage, const Access& access) {
  if (!computation.has_tensor(access.tensor)) {
    throw InputError(fmt::format("unknown tensor '{}'", access.tensor));
  }
  const Shape& shape = computation.tensor(access.tensor).shape;
  if (shape.size() != access.indices.size()) {
    throw InputError(fmt::format("{} needs {} indices", to_string(access), shape.size()));
  }
  std::set<std::string> axes = stage.axis_names();
  axes.insert(kGathered);
  for (size_t d = 0; d < shape.size(); ++d) {
    if (!std::ranges::includes(axes, symbols_of(access.indices[d]))) {
      throw InputError(fmt::format("{} uses an unknown axis", to_string(access)));
    }
    if (!access.is_checked(d) && !stage.keeps_within(access.indices[d], shape[d])) {
      throw InputError(fmt::format("{} reaches outside shape {}", to_string(access), shape_text(shape)));
    }
  }
}

/// The axes must count through the target like the digits of a number.
void validate_target(const Stage& stage, const Shape& shape) {
  std::vector<std::pair<Size, Size>> digits;
  for (const Axis& axis : stage.axes) {
    if (axis.largest() > 1)
      digits.emplace_back(stride_along(stage.target, shape, axis.name).value_or(0), axis.extent);
  }
  std::ranges::sort(digits, {}, [](const auto& digit) { return digit.first.largest(); });
  Size covered = 1;
  for (const auto& [stride, extent] : digits) covered = stride == covered ? covered * extent : Size(-1);
  if (covered != element_count(shape)) {
    throw InputError(fmt::format("{} does not write each element exactly once", to_string(stage.target)));
  }
}

double operation_count(const Value& value) {
  double count = 0;
  for_each_node(value, [&](const Value& node) {
    count += node.operands().empty() || node.op() == ValueOp::Cast ? 0 : 1;
  });
  return count;
}

std::string axes_text(const std::vector<Axis>& axes) {
  std::string text;
  for (const Axis& axis : axes) {
    text += fmt::format("{}{}<{}", text.empty() ? "" : ", ", axis.name, axis.extent);
  }
  return text;
}

}  // namespace

bool mentions(const Value& value, const Axis& axis) {
  bool found = false;
  for_each_node(value, [&](const Value& node) {
    found |= node.access().mentions(axis.name) || mentions(node.formula(), axis.name);
  });
  return found;
}

Shape shape_of(std::span<const Axis> axes) {
  Shape shape(axes.size());
  std::ranges::transform(axes, shape.begin(), &Axis::extent);
  return shape;
}

double point_count(std::span<const Axis> axes) {
  double count = 1;
  for (const Axis& axis : axes) count *= static_cast<double>(axis.largest());
  return count;
}

float identity_of(Reducer reducer) {
  return reducer == Reducer::Sum ? 0 : -std::numeric_limits<float>::infinity();
}

std::vector<Axis> Stage::all_axes() const {
  std::vector<Axis> all = axes;
  all.insert(all.end(), reduce_axes.begin(), reduce_axes.end());
  return all;
}

std::set<std::string> Stage::axis_names() const {
  std::set<std::string> names;
  for (const Axis& axis : all_axes()) names.insert(axis.name);
  return names;
}

Ranges Stage::ranges() const {
  Ranges ranges;
  for (const Axis& axis : all_axes()) ranges[axis.name] = {0, static_cast<double>(axis.largest() - 1)};
  return ranges;
}

Bindings Stage::extents() const {
  Bindings extents;
  for (const Axis& axis : all_axes()) extents[axis.name] = axis.extent;
  return extents;
}

bool Stage::keeps_within(const Formula& index, const Size& size) const {
  return is_within(index, size, extents());
}

bool Stage::gathers() const {
  return std::ranges::any_of(loads(), [](const Access& access) { return access.mentions(kGathered); });
}

std::vector<Access> Stage::loads() const { return loads_of(term + result); }

const Tensor& Computation::tensor(const std::string& name) const {
  const auto found = std::ranges::find(tensors, name, &Tensor::name);
  if (found == tensors.end()) internal_error("no tensor named " + name);
  return *found;
}

Tensor& Computation::tensor(const std::string& name) {
  return const_cast<Tensor&>(std::as_const(*this).tensor(name));
}

const Stage& Computation::stage(const std::string& tensor) const {
  const auto found =
      std::ranges::find(stages, tensor, [](const Stage& stage) { return stage.target.tensor; });
  if (found == stages.end()) internal_error("no stage named " + tensor);
  return *found;
}

Stage& Computation::stage(const std::string& tensor) {
  return const_cast<Stage&>(std::as_const(*this).stage(tensor));
}

bool Computation::has_tensor(const std::string& name) const {
  return std::ranges::find(tensors, name, &Tensor::name) != tensors.end();
}

std::vector<Tensor> Computation::arguments() const {
  std::vector<Tensor> result;
  for (const Tensor& tensor : tensors) {
    if (tensor.role == Role::Input || tensor.role == Role::Constant) result.push_back(tensor);
  }
  return result;
}

std::string Computation::fresh_name(const std::string& wanted) const {
  std::string name = wanted;
  for (int number = 2; has_tensor(name); ++number) name = fmt::format("{}{}", wanted, number);
  return name;
}

NamedSizes Computation::sizes() const {
  NamedSizes found;
  for (const Tensor& each : tensors) {
    for (const Size& size : each.shape) collect_sizes(size, found);
  }
  for (Stage stage : stages) {
    for (const Axis& axis : stage.all_axes()) collect_sizes(axis.extent, found);
    map_formulas(stage, [&](const Formula& formula) {
      collect_sizes(formula, found);
      return formula;
    });
  }
  return found;
}

Computation at_sizes(Computation computation, const SizeValues& values) {
  for (Tensor& tensor : computation.tensors) tensor.shape = at_sizes(tensor.shape, values);
  for (Stage& stage : computation.stages) {
    for (std::vector<Axis>* axes : {&stage.axes, &stage.reduce_axes}) {
      for (Axis& axis : *axes) axis.extent = at_sizes(axis.extent, values);
    }
    map_formulas(stage, [&](const Formula& formula) { return at_sizes(formula, values); });
  }
  return computation;
}

Value mean_of(const Stage& stage, bool by_reciprocal) {
  const Size terms = element_count(shape_of(stage.reduce_axes));
  if (terms.varies()) return Value::reduced() / Value::index(terms);
  const double count = point_count(stage.reduce_axes);
  return by_reciprocal ? Value::reduced() * static_cast<float>(1 / count)
                       : Value::reduced() / static_cast<float>(count);
}

void validate(const Computation& computation) {
  if (computation.stages.empty()) throw InputError("the expression has no stage");
  for (const Tensor& tensor : computation.tensors) {
    check_shape(tensor.shape, fmt::format("tensor '{}'", tensor.name));
  }
  for (const Stage& stage : computation.stages) {
    for (const Axis& axis : stage.all_axes()) check_shape({axis.extent}, fmt::format("axis '{}'", axis.name));
    if (stage.axis_names().size() != stage.all_axes().size()) {
      throw InputError("two axes of a stage share a name");
    }
    validate_access(computation, stage, stage.target);
    validate_target(stage, computation.tensor(stage.target.tensor).shape);
    for (const Access& access : stage.loads()) validate_access(computation, stage, access);
    for_each_node(stage.term, [](const Value& node) {
      if (node.op() == ValueOp::Reduced) throw InputError("a reduction's term reads its own result");
    });
  }
  if (const double flops = flop_count(computation); flops > kMaxFlops) {
    throw InputError(fmt::format("the operator is too large: {:.3g} operations, and the limit is {:.0e}",
                                 flops, kMaxFlops));
  }
}

double flop_count(const Computation& computation) {
  double total = 0;
  for (const Stage& stage : computation.stages) {
    const double reduction =
        stage.reduces() ? point_count(stage.reduce_axes) * (operation_count(stage.term) + 1) : 0;
    total += point_count(stage.axes) * (reduction + operation_count(stage.result));
  }
  return total;
}

std::optional<Size> stride_along(const Access& access, const Shape& shape, const std::string& axis) {
  const Shape strides = strides_of(shape);
  Size stride = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    std::optional<LinearForm> form = linear_form(access.indices[d], {axis});
    if (!form || !symbols_of(form->coefficients[axis]).empty()) return {};
    stride += Size(form->coefficients[axis]) * strides[d];
  }
  return stride;
}

int64_t step_length(const Access& access, const Shape& shape, const std::string& axis, int64_t fallback) {
  const std::optional<Size> stride = stride_along(access, shape, axis);
  return stride ? std::max(stride->largest(), -stride->smallest()) : fallback;
}

void map_accesses(Stage& stage, const std::function<Access(Access)>& rewrite) {
  const auto reload = [&](const Access& access) { return Value::load(rewrite(access)); };
  stage.target = rewrite(stage.target);
  stage.term = map_loads(stage.term, reload);
  stage.result = map_loads(stage.result, reload);
}

void map_formulas(Stage& stage, const std::function<Formula(const Formula&)>& rewrite) {
  for (Formula& index : stage.target.indices) index = rewrite(index);
  stage.term = map_formulas(stage.term, rewrite);
  stage.result = map_formulas(stage.result, rewrite);
}

std::string to_string(const Computation& computation) {
  std::string text;
  for (const Stage& stage : computation.stages) {
    std::string result = to_string(stage.result);
    const std::string_view placeholder = op_name(ValueOp::Reduced);
    const std::string reduction = fmt::format("{}({}; {})", stage.reducer == Reducer::Sum ? "sum" : "max",
                                              axes_text(stage.reduce_axes), to_string(stage.term));
    for (size_t at = 0; (at = result.find(placeholder, at)) != std::string::npos; at += reduction.size()) {
      result.replace(at, placeholder.size(), reduction);
    }
    text += fmt::format("{} = {}", to_string(stage.target), result);
    text += stage.axes.empty() ? "\n" : fmt::format("  for {}\n", axes_text(stage.axes));
  }
  return text;
}

}  // namespace runnel
