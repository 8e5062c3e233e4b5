#include "engine/tensor/walk.h"

#include <algorithm>

#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"

namespace runnel {
namespace {

/// Leaves the rest in `distance`.
Size take_whole_steps(Size& distance, const Size& step) {
  const Size whole =
      distance.varies() || step.varies() ? Size(divide_terms(distance, step).first) : distance / step;
  distance = distance - whole * step;
  return whole;
}

}  // namespace

std::optional<Walk> walk_of(const Computation& computation, const Stage& stage, const Access& access) {
  const Shape strides = strides_of(computation.tensor(access.tensor).shape);
  Formula offset = 0;
  for (size_t d = 0; d < strides.size(); ++d) offset += access.indices[d] * strides[d];
  const std::optional<LinearForm> form = linear_form(offset, stage.axis_names());
  if (!form || !symbols_of(form->offset).empty()) return {};
  Walk walk{Size(form->offset), {}};
  for (const Axis& axis : stage.all_axes()) {
    if (axis.extent != 1 && form->coefficients.contains(axis.name)) {
      walk.steps[axis.name] = Size(form->coefficients.at(axis.name));
    }
  }
  return walk;
}

std::optional<Bindings> solve_axes(const Stage& stage, const Walk& own, Size elements, Walk other,
                                   const Stage& walker) {
  std::vector<Axis> digits = stage.axes;
  const auto step_of = [&](const Axis& axis) {
    return own.steps.contains(axis.name) ? own.steps.at(axis.name) : Size(0);
  };
  std::ranges::sort(digits, std::greater<>(), [&](const Axis& axis) { return step_of(axis).largest(); });
  Bindings values;
  for (const Axis& axis : digits) {
    Formula& value = values[axis.name];
    const Size step = step_of(axis);
    if (axis.extent == 1) continue;
    if (step * axis.extent != elements) return {};
    elements = step;
    for (auto& [name, other_step] : other.steps)
      value += Formula::symbol(name) * take_whole_steps(other_step, step);
    value += take_whole_steps(other.start, step);
    if (!walker.keeps_within(value, axis.extent)) return {};
  }
  return elements == 1 ? std::optional(values) : std::nullopt;
}

}  // namespace runnel
