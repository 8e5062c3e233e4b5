#include "engine/backend/cpu/choices.h"

#include <algorithm>
#include <ranges>

#include "engine/schedule/structure.h"

namespace runnel {
namespace {

/// Up to this stride a vector is assembled from two loads and a shuffle; beyond it, by a gather.
constexpr int64_t kCheapStride = 2;

int64_t stride_or_huge(const Computation& computation, const Access& access, const std::string& axis) {
  return step_length(access, computation.tensor(access.tensor).shape, axis);
}

/// Whether every operand of the reduction reaches the vector lanes without a gather.
bool loads_cheaply(const Computation& computation, const Stage& stage, const CpuChoice& choice) {
  return std::ranges::all_of(loads_of(stage.term), [&](const Access& access) {
    const Staging staging = staging_of(computation, stage, access, choice);
    return staging == Staging::PackedAhead || staging == Staging::PackedInTile ||
           stride_or_huge(computation, access, choice.vector_axis) <= kCheapStride;
  });
}

bool only_constants_vary(const Computation& computation, const Stage& stage, const Axis& axis) {
  return std::ranges::all_of(loads_of(stage.term), [&](const Access& access) {
    return !access.mentions(axis.name) || computation.tensor(access.tensor).role == Role::Constant;
  });
}

/// Whether the reduction runs along rows of `operand` that lie so far apart that they crowd a few cache sets.
bool has_long_rows(const Computation& computation, const Stage& stage, const Access& operand) {
  constexpr int64_t kMinCopiedRowLength = 512;
  const Axis& along = stage.reduce_axes.back();
  return stage.reduce_axes.size() == 1 && along.largest() >= kMinCopiedRowLength &&
         operand.indices.size() > 1 && stride_or_huge(computation, operand, along.name) == 1;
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

Staging staging_of(const Computation& computation, const Stage& stage, const Access& operand,
                   const CpuChoice& choice) {
  if (!can_copy(stage, operand.tensor)) return Staging::InPlace;
  const bool compact = packs_compactly(computation, stage, operand);
  if (computation.tensor(operand.tensor).role == Role::Constant && compact) return Staging::PackedAhead;
  if (stage.axes.empty()) return Staging::InPlace;
  const bool is_vector = operand.mentions(choice.vector_axis);
  if (operand.checked != 0) return choice.copy ? Staging::PaddedInTile : Staging::InPlace;
  const bool reused =
      std::ranges::any_of(stage.axes, [&](const Axis& axis) { return !operand.mentions(axis.name); });
  if (!choice.copy || !compact || !reused) return Staging::InPlace;
  if (is_vector) return Staging::PackedInTile;
  return has_long_rows(computation, stage, operand) ? Staging::RowsInPanel : Staging::InPlace;
}

std::vector<CpuChoice> cpu_choices(const Computation& computation, const Stage& stage, int lanes) {
  std::vector<CpuChoice> choices;
  const std::vector<std::string> axes = vector_axes(computation, stage, lanes);
  for (const std::string& axis : axes) {
    const CpuChoice copying{axis, true};
    const CpuChoice direct{axis, false};
    const bool copy_matters = std::ranges::any_of(operands_of(stage), [&](const Access& operand) {
      return staging_of(computation, stage, operand, copying) !=
             staging_of(computation, stage, operand, direct);
    });
    if (copy_matters && loads_cheaply(computation, stage, copying)) choices.push_back(copying);
    if (loads_cheaply(computation, stage, direct)) choices.push_back(direct);
  }
  if (choices.empty()) choices.push_back({axes.empty() ? "" : axes.front()});
  return choices;
}

std::string row_axis(const Stage& stage, const std::string& vector_axis) {
  std::string fallback;
  for (const Axis& axis : std::views::reverse(stage.axes)) {
    if (axis.name == vector_axis) continue;
    if (fallback.empty()) fallback = axis.name;
    for (const Access& access : loads_of(stage.term)) {
      if (access.mentions(vector_axis) && !access.mentions(axis.name)) return axis.name;
    }
  }
  return fallback;
}

}  // namespace runnel
