#include "engine/tensor/operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/support/error.h"

namespace runnel::operators {
namespace {

/// A stage that reduces `dimensions` of a tensor away, leaving them with size 1 in `name`.
Stage add_row_stage(Computation& computation, const std::string& name, Role role,
                    const std::set<size_t>& dimensions) {
  Shape shape = computation.tensors.front().shape;
  if (dimensions.empty() || *dimensions.rbegin() >= shape.size()) {
    throw InputError(fmt::format("shape {} lacks an axis to reduce over", shape_text(shape)));
  }
  const std::vector<Axis> axes = axes_for(shape);
  Stage stage{{name, symbols(axes)}, {}};
  for (size_t d = 0; d < shape.size(); ++d) {
    (dimensions.contains(d) ? stage.reduce_axes : stage.axes).push_back(axes[d]);
    if (!dimensions.contains(d)) continue;
    stage.target.indices[d] = 0;
    shape[d] = 1;
  }
  computation.tensors.push_back({name, shape, role});
  return stage;
}

/// The stage that finds the largest element of each row of "x".
Stage add_peak_stage(Computation& computation, const std::set<size_t>& dimensions) {
  Stage peak = add_row_stage(computation, "peak", Role::Temporary, dimensions);
  peak.reducer = Reducer::Max;
  peak.term = load("x", symbols(axes_for(computation.tensors.front().shape)));
  return peak;
}

Stage add_pointwise_stage(Computation& computation, const std::string& name, Role role, const Shape& shape,
                          const Value& result) {
  computation.tensors.push_back({name, shape, role});
  return {.target = {name, symbols(axes_for(shape))}, .axes = axes_for(shape), .result = result};
}

Computation finish(Computation computation, std::vector<Stage> stages) {
  computation.stages = std::move(stages);
  validate(computation);
  return computation;
}

/// Adds the stages that divide `element` by its root mean square over the dimensions from `first` on.
Computation scaled_to_unit_power(Computation computation, const Value& element, size_t first, float epsilon) {
  const Shape x = computation.tensors.front().shape;
  Stage scale = add_row_stage(computation, "scale", Role::Temporary, dimensions_from(first, x.size()));
  scale.term = element * element;
  scale.result = Value(1) / sqrt(mean_of(scale, true) + epsilon);
  const Stage output =
      add_pointwise_stage(computation, "y", Role::Output, x, element * Value::load(scale.target));
  std::vector<Stage> stages = computation.stages;
  stages.insert(stages.end(), {scale, output});
  return finish(computation, stages);
}

}  // namespace

std::vector<Axis> axes_for(const Shape& shape) {
  constexpr std::string_view kLetters = "ijklpquvabcd";
  if (shape.size() > kLetters.size()) {
    throw InputError(fmt::format("shape {} has more than {} dimensions", shape_text(shape), kLetters.size()));
  }
  std::vector<Axis> axes(shape.size());
  for (size_t d = 0; d < shape.size(); ++d) axes[d] = {std::string(1, kLetters[d]), shape[d]};
  return axes;
}

std::vector<Formula> symbols(const std::vector<Axis>& axes) {
  std::vector<Formula> result(axes.size());
  std::ranges::transform(axes, result.begin(), &Axis::symbol);
  return result;
}

std::vector<Formula> broadcast_indices(const Shape& shape, const std::vector<Axis>& axes) {
  std::vector<Formula> indices;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Axis& axis = axes[axes.size() - shape.size() + d];
    indices.push_back(shape[d] == axis.extent ? axis.symbol() : 0);
  }
  return indices;
}

Computation elementwise(const std::vector<Operand>& operands,
                        const std::function<Value(const std::vector<Value>&)>& function) {
  Shape shape;
  for (const Operand& operand : operands) shape = broadcast_shapes(shape, operand.shape);
  std::vector<Value> elements;
  elements.reserve(operands.size());
  for (const Operand& operand : operands) {
    elements.push_back(load(operand.name, broadcast_indices(operand.shape, axes_for(shape))));
  }
  return tabulate(shape, operands, [&](const std::vector<Formula>&) { return function(elements); });
}

Computation tabulate(const Shape& shape, const std::vector<Operand>& operands,
                     const std::function<Value(const std::vector<Formula>&)>& element,
                     const std::vector<Axis>& summed) {
  Computation computation;
  for (const Operand& operand : operands) {
    computation.tensors.push_back({operand.name, operand.shape, Role::Input});
  }
  Stage stage = add_pointwise_stage(computation, "y", Role::Output, shape, element(symbols(axes_for(shape))));
  stage.reduce_axes = summed;
  if (stage.reduces()) stage.term = std::exchange(stage.result, Value::reduced());
  return finish(computation, {stage});
}

Computation matmul(const Shape& x, const Shape& w, bool transpose_x, bool transpose_w) {
  if (x.size() < 2 || w.size() < 2) throw InputError("a matrix product needs two matrices");
  const Shape x_batch(x.begin(), x.end() - 2);
  const Shape w_batch(w.begin(), w.end() - 2);
  const Axis m{"m", x[x.size() - (transpose_x ? 1 : 2)]};
  const Axis k{"k", x[x.size() - (transpose_x ? 2 : 1)]};
  const Axis n{"n", w[w.size() - (transpose_w ? 2 : 1)]};
  if (k.extent != w[w.size() - (transpose_w ? 1 : 2)]) {
    throw InputError(fmt::format("cannot multiply shapes {} and {}: the inner sizes differ", shape_text(x),
                                 shape_text(w)));
  }
  Shape y = broadcast_shapes(x_batch, w_batch);
  std::vector<Axis> axes = axes_for(y);
  for (size_t d = 0; d < axes.size(); ++d) axes[d].name = std::string(1, static_cast<char>('b' + d));
  const auto matrix = [&](const char* name, const Shape& batch, const Axis& row, const Axis& column,
                          bool transposed) {
    std::vector<Formula> indices = broadcast_indices(batch, axes);
    indices.push_back((transposed ? column : row).symbol());
    indices.push_back((transposed ? row : column).symbol());
    return load(name, indices);
  };
  const Value term = matrix("x", x_batch, m, k, transpose_x) * matrix("w", w_batch, k, n, transpose_w);
  axes.insert(axes.end(), {m, n});
  y.insert(y.end(), {m.extent, n.extent});
  return finish({{{"x", x, Role::Input}, {"w", w, Role::Input}, {"y", y, Role::Output}}, {}},
                {{{"y", symbols(axes)}, axes, {k}, Reducer::Sum, term}});
}

Computation dense(const Size& m, const Size& n, const Size& k) { return matmul({m, k}, {n, k}, false, true); }

Computation reduce(const Shape& x, const std::set<size_t>& dimensions, Reduction reduction) {
  Computation computation{{{"x", x, Role::Input}}, {}};
  Stage stage = add_row_stage(computation, "y", Role::Output, dimensions);
  stage.term = load("x", symbols(axes_for(x)));
  if (reduction == Reduction::Max || reduction == Reduction::Min) stage.reducer = Reducer::Max;
  if (reduction == Reduction::Min) {
    stage.term = stage.term * -1;
    stage.result = stage.result * -1;
  }
  if (reduction == Reduction::Mean) stage.result = mean_of(stage, true);
  return finish(computation, {stage});
}

Computation softmax(const Shape& x, const std::set<size_t>& dimensions) {
  Computation computation{{{"x", x, Role::Input}}, {}};
  const Stage peak = add_peak_stage(computation, dimensions);
  const Stage power = add_pointwise_stage(computation, "power", Role::Temporary, x,
                                          exp(peak.term - Value::load(peak.target)));
  Stage scale = add_row_stage(computation, "scale", Role::Temporary, dimensions);
  scale.term = Value::load(power.target);
  scale.result = Value(1) / Value::reduced();
  const Stage output = add_pointwise_stage(computation, "y", Role::Output, x,
                                           Value::load(power.target) * Value::load(scale.target));
  return finish(computation, {peak, power, scale, output});
}

Computation log_softmax(const Shape& x, const std::set<size_t>& dimensions) {
  Computation computation{{{"x", x, Role::Input}}, {}};
  const Stage peak = add_peak_stage(computation, dimensions);
  const Value lowered = peak.term - Value::load(peak.target);
  Stage total = add_row_stage(computation, "total", Role::Temporary, dimensions);
  total.term = exp(lowered);
  total.result = log(Value::reduced());
  const Stage output =
      add_pointwise_stage(computation, "y", Role::Output, x, lowered - Value::load(total.target));
  return finish(computation, {peak, total, output});
}

Computation layer_norm(const Shape& x, size_t first, float epsilon) {
  Computation computation{{{"x", x, Role::Input}}, {}};
  Stage mean = add_row_stage(computation, "mean", Role::Temporary, dimensions_from(first, x.size()));
  mean.term = load("x", symbols(axes_for(x)));
  mean.result = mean_of(mean, true);
  computation.stages = {mean};
  return scaled_to_unit_power(computation, mean.term - Value::load(mean.target), first, epsilon);
}

Computation rms_norm(const Shape& x, size_t first, float epsilon) {
  return scaled_to_unit_power({{{"x", x, Role::Input}}, {}}, load("x", symbols(axes_for(x))), first, epsilon);
}

}  // namespace runnel::operators
