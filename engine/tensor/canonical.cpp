#include "engine/tensor/canonical.h"

#include <algorithm>

#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"

namespace runnel {
namespace {

std::vector<Access> accesses_of(const Stage& stage) {
  std::vector<Access> accesses = stage.loads();
  accesses.push_back(stage.target);
  return accesses;
}

/// Keeps the dimensions that `order` lists, in that order.
Access pick_dimensions(const Access& access, const std::vector<size_t>& order) {
  Access picked{access.tensor, {}, 0, access.fill};
  for (const size_t d : order) {
    if (access.is_checked(d)) picked.checked |= 1U << picked.indices.size();
    picked.indices.push_back(access.indices[d]);
  }
  return picked;
}

void drop_unit_axes(Stage& stage) {
  const Ranges ranges = stage.ranges();
  Bindings zeros;
  for (const Axis& axis : stage.all_axes()) {
    if (axis.extent == 1) zeros[axis.name] = 0;
  }
  map_formulas(stage, [&](const Formula& formula) { return prune(substitute(formula, zeros), ranges); });
  const auto is_unit = [](const Axis& axis) { return axis.extent == 1; };
  std::erase_if(stage.axes, is_unit);
  std::erase_if(stage.reduce_axes, is_unit);
  if (stage.reduces()) return;
  stage.result = with_reduced(stage.result, stage.term);
  stage.term = 0;
  stage.reducer = Reducer::Sum;
}

void drop_unit_dimensions(Computation& computation, const Tensor& tensor) {
  uint32_t checked = 0;
  for (const Stage& stage : computation.stages) {
    for (const Access& access : stage.loads()) checked |= access.tensor == tensor.name ? access.checked : 0;
  }
  std::vector<size_t> kept;
  for (size_t d = 0; d < tensor.shape.size(); ++d) {
    if (tensor.shape[d] != 1 || ((checked >> d) & 1U) != 0) kept.push_back(d);
  }
  permute_tensor(computation, tensor.name, kept);
}

/// Spatial axes follow the target. Reduction axes follow the first operand that cannot be repacked.
void order_axes(const Computation& computation, Stage& stage) {
  const auto follow = [&](const Access& access, std::vector<Axis>& axes) {
    const Shape& shape = computation.tensor(access.tensor).shape;
    std::ranges::stable_sort(axes, std::greater<>(),
                             [&](const Axis& axis) { return step_length(access, shape, axis.name); });
  };
  follow(stage.target, stage.axes);
  for (const Access& access : loads_of(stage.term)) {
    if (computation.tensor(access.tensor).role != Role::Constant) return follow(access, stage.reduce_axes);
  }
}

constexpr int kAbsent = -1;

/// The dimension that `outer` alone indexes, right before one that `inner` alone indexes, if they
/// appear nowhere else. `kAbsent` if the access has neither axis.
std::optional<int> joint_dimension(const Access& access, const Shape& shape, const Axis& outer,
                                   const Axis& inner) {
  int found = kAbsent;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Formula& index = access.indices[d];
    if (!mentions(index, outer.name) && !mentions(index, inner.name)) continue;
    const bool pair =
        index == outer.symbol() && d + 1 < shape.size() && access.indices[d + 1] == inner.symbol();
    if (!pair || found != kAbsent || shape[d] != outer.extent || shape[d + 1] != inner.extent) return {};
    found = static_cast<int>(d++);
  }
  return found;
}

bool merge_with_next(Computation& computation, std::vector<Axis>& axes, size_t position) {
  Stage& stage = computation.stages.front();
  const Axis outer = axes[position];
  const Axis inner = axes[position + 1];
  const Axis merged{outer.name + inner.name, outer.extent * inner.extent};
  bool blocked = stage.axis_names().contains(merged.name);
  for_each_node(stage.term + stage.result, [&](const Value& node) {
    blocked |= mentions(node.formula(), outer.name) || mentions(node.formula(), inner.name);
  });
  std::map<std::string, int> joints;
  for (const Access& access : accesses_of(stage)) {
    const std::optional<int> joint =
        joint_dimension(access, computation.tensor(access.tensor).shape, outer, inner);
    if (blocked || !joint || joints.emplace(access.tensor, *joint).first->second != *joint) return false;
  }
  const Bindings renamed{{outer.name, merged.symbol()}};
  map_formulas(stage, [&](const Formula& formula) { return substitute(formula, renamed); });
  for (const auto& [name, joint] : joints) {
    if (joint == kAbsent) continue;
    Shape& shape = computation.tensor(name).shape;
    shape[static_cast<size_t>(joint)] = merged.extent;
    std::vector<size_t> kept;
    for (size_t d = 0; d < shape.size(); ++d) {
      if (d != static_cast<size_t>(joint) + 1) kept.push_back(d);
    }
    permute_tensor(computation, name, kept);
  }
  axes[position] = merged;
  axes.erase(axes.begin() + static_cast<ptrdiff_t>(position) + 1);
  return true;
}

void merge_axes(Computation& computation, std::vector<Axis>& axes) {
  for (size_t position = 0; position + 1 < axes.size();) {
    if (!merge_with_next(computation, axes, position)) ++position;
  }
}

}  // namespace

Access without_needless_checks(Access access, const Shape& shape, const Stage& stage) {
  for (size_t d = 0; d < shape.size(); ++d) {
    if (access.is_checked(d) && stage.keeps_within(access.indices[d], shape[d])) access.checked &= ~(1U << d);
  }
  return access;
}

Computation canonicalize(Computation computation, bool merge_neighbours) {
  for (Stage& stage : computation.stages) {
    drop_unit_axes(stage);
    map_accesses(stage, [&](const Access& access) {
      return without_needless_checks(access, computation.tensor(access.tensor).shape, stage);
    });
  }
  for (const Tensor& tensor : computation.tensors) drop_unit_dimensions(computation, tensor);
  for (Stage& stage : computation.stages) order_axes(computation, stage);
  if (merge_neighbours && computation.stages.size() == 1) {
    merge_axes(computation, computation.stages.front().axes);
    merge_axes(computation, computation.stages.front().reduce_axes);
  }
  validate(computation);
  return computation;
}

std::string split_axis(Stage& stage, const std::string& axis, int64_t members) {
  Axis inner{axis + "g", members};
  while (stage.axis_names().contains(inner.name)) inner.name += "g";
  std::vector<Axis>& axes =
      std::ranges::count(stage.axes, axis, &Axis::name) > 0 ? stage.axes : stage.reduce_axes;
  const auto outer = std::ranges::find(axes, axis, &Axis::name);
  outer->extent = outer->extent / members;
  map_formulas(stage, substitution({{axis, outer->symbol() * members + inner.symbol()}}));
  axes.insert(outer + 1, inner);
  return inner.name;
}

void permute_tensor(Computation& computation, const std::string& tensor, const std::vector<size_t>& order) {
  Shape& shape = computation.tensor(tensor).shape;
  Shape permuted(order.size());
  std::ranges::transform(order, permuted.begin(), [&](size_t d) { return shape[d]; });
  shape = permuted;
  for (Stage& stage : computation.stages) {
    map_accesses(stage, [&](const Access& access) {
      return access.tensor == tensor ? pick_dimensions(access, order) : access;
    });
  }
}

}  // namespace runnel
