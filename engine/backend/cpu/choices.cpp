// Which axis of a stage fills a CPU's lanes, and whether its operands are copied.
#include <algorithm>
#include <ranges>

#include "engine/backend/cpu/rules.h"
#include "engine/schedule/structure.h"

namespace runnel::cpu {
namespace {

/// Up to this stride a vector is assembled from two loads and a shuffle; beyond it, by a gather.
constexpr int64_t kCheapStride = 2;

int64_t stride_or_huge(const Computation& computation, const Access& access, const std::string& axis) {
  return step_length(access, computation.tensor(access.tensor).shape, axis);
}

/// Whether every operand of the reduction reaches the vector lanes without a gather.
bool loads_cheaply(const Computation& computation, const Stage& stage, const StagePlan& plan) {
  return std::ranges::all_of(loads_of(stage.term), [&](const Access& access) {
    const Staging staging = staging_of(computation, stage, access, plan);
    return staging == Staging::PackedAhead || staging == Staging::PackedInTile ||
           stride_or_huge(computation, access, plan.lanes) <= kCheapStride;
  });
}

bool only_constants_vary(const Computation& computation, const Stage& stage, const Axis& axis) {
  return std::ranges::all_of(loads_of(stage.term), [&](const Access& access) {
    return !access.mentions(axis.name) || computation.tensor(access.tensor).role == Role::Constant;
  });
}

std::vector<std::string> vector_axes(const Computation& computation, const Stage& stage, int lanes) {
  std::vector<std::string> names;
  const auto offer = [&](const Axis& axis) {
    if (std::ranges::find(names, axis.name) == names.end()) names.push_back(axis.name);
  };
  const bool reuse = has_reuse(stage);
  for (const Axis& axis : stage.axes) {
    if (reuse && 2 * axis.largest() >= lanes && only_constants_vary(computation, stage, axis)) offer(axis);
  }
  if (!stage.axes.empty()) offer(stage.axes.back());
  // Across a reduction, lanes end in a horizontal sum. That pays where the output offers too few.
  const bool narrow = stage.axes.empty() || stage.axes.back().largest() < lanes;
  if (stage.reduces() && (!reuse || narrow || stage.axes.size() == 1)) {
    if (stage.axes.empty() || stage.reduce_axes.back().largest() >= lanes / 2)
      offer(stage.reduce_axes.back());
  }
  return names;
}

}  // namespace

std::vector<StagePlan> plain_plans(const Computation& computation, const Stage& stage, int lanes) {
  std::vector<StagePlan> plans;
  const std::vector<std::string> axes = vector_axes(computation, stage, lanes);
  for (const std::string& axis : axes) {
    const StagePlan copying{.lanes = axis, .copies = true};
    const StagePlan direct{.lanes = axis};
    const bool copy_matters = std::ranges::any_of(operands_of(stage), [&](const Access& operand) {
      return staging_of(computation, stage, operand, copying) !=
             staging_of(computation, stage, operand, direct);
    });
    if (copy_matters && loads_cheaply(computation, stage, copying)) plans.push_back(copying);
    if (loads_cheaply(computation, stage, direct)) plans.push_back(direct);
  }
  if (plans.empty()) plans.push_back({.lanes = axes.empty() ? "" : axes.front()});
  return plans;
}

std::vector<std::string> ways_to_multiply(const Computation& computation, const Stage& stage, int lanes) {
  const std::vector<Access> operands = loads_of(stage.term);
  const bool can_transpose = std::ranges::all_of(operands, [&](const Access& operand) {
    return computation.tensor(operand.tensor).role == Role::Input && operand.checked == 0 &&
           can_copy(stage, operand.tensor) && packs_compactly(computation, stage, operand);
  });
  if (!is_product(stage) || !can_transpose) return {};
  const auto lie_along = [&](const std::vector<Access>& reads, const Axis& axis) {
    return std::ranges::all_of(
        reads, [&](const Access& read) { return stride_or_huge(computation, read, axis.name) <= 1; });
  };
  // It is best if no mask is gathered, and then if a work item transposes only its own part.
  const AxisSet dividing(dividing_axes(computation.stages));
  std::vector<Axis> axes = stage.axes;
  std::erase_if(axes, [&](const Axis& axis) { return !reuses_along(stage, axis) || axis.largest() < lanes; });
  std::ranges::stable_sort(axes, std::greater{}, [&](const Axis& axis) {
    return std::pair(lie_along(loads_of(stage.result), axis), dividing.contains(axis));
  });
  std::vector<std::string> names(axes.size());
  std::ranges::transform(axes, names.begin(), &Axis::name);
  const bool has_few_rows = axes.size() < 2 || varies(shape_of(axes));
  if (const Axis& depth = stage.reduce_axes.back(); has_few_rows && lie_along(operands, depth))
    names.insert(axes.size() < 2 ? names.begin() : names.end(), depth.name);
  return names;
}

std::string row_axis(const Stage& stage, const StagePlan& plan) {
  if (plan.use) return plan.use->row_axis ? plan.use->row_axis->name : "";
  std::string fallback;
  for (const Axis& axis : std::views::reverse(stage.axes)) {
    if (axis.name == plan.lanes) continue;
    if (fallback.empty()) fallback = axis.name;
    for (const Access& access : loads_of(stage.term)) {
      if (access.mentions(plan.lanes) && !access.mentions(axis.name)) return axis.name;
    }
  }
  return fallback;
}

}  // namespace runnel::cpu
