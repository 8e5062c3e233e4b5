#include "sessions/tuning/stage_match.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "engine/formula/rewrite.h"
#include "engine/schedule/multi_level.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// Siblings that read one input are stacked along the weights' own axes, which changes little in their tiles.
constexpr double kWeightOfStacking = 0.1;

/// The prefix of the stage that a knob is for.
std::string prefix_in(const std::string& knob, const Computation& computation) {
  std::string longest;
  for (const Stage& stage : computation.stages) {
    const std::string prefix = knob_prefix(computation, stage);
    // An axis may have a stage's name, but then a level alone follows.
    const bool is_its_own = knob.starts_with(prefix) && knob.find('_', prefix.size()) != std::string::npos;
    if (is_its_own && prefix.size() > longest.size()) longest = prefix;
  }
  return longest;
}

}  // namespace

StageLoops::StageLoops(const Computation& computation, const Stage& stage)
    : computation_(&computation), stage_(&stage) {
  const std::vector<Axis> axes = stage.all_axes();
  for (const Axis& axis : std::views::reverse(axes)) axes_[role_of(axis)].push_back(axis);
}

StageLoops::AxisRole StageLoops::role_of(const Axis& axis) const {
  AxisRole role{};
  role.reduces = std::ranges::count(stage_->reduce_axes, axis.name, &Axis::name) > 0;
  const std::vector<Axis>& opposite = role.reduces ? stage_->axes : stage_->reduce_axes;
  const auto is_window = [&](const Formula& index) {
    return mentions(index, axis.name) &&
           std::ranges::any_of(opposite, [&](const Axis& other) { return mentions(index, other.name); });
  };
  bool has_met_input = false;
  for (const Access& operand : loads_of(stage_->term)) {
    const bool is_input = !has_met_input && computation_->tensor(operand.tensor).role != Role::Constant;
    has_met_input |= is_input;
    (is_input ? role.moves_input : role.moves_others) |= operand.mentions(axis.name);
    role.slides |= std::ranges::any_of(operand.indices, is_window);
  }
  return role;
}

double StageLoops::distance_to(const StageLoops& other) const {
  const auto kind_of = [](const StageLoops& loops) {
    const Stage& stage = *loops.stage_;
    const bool sums_integers =
        stage.reduces() && is_integer(reduction_type(loops.computation_->tensors, stage));
    return std::tuple(stage.reduces(), is_product(stage), sums_integers);
  };
  if (kind_of(*this) != kind_of(other)) return kUnlike;
  std::map<AxisRole, double> ratios;
  for (const auto& [role, axes] : axes_) ratios[role] = point_count(axes);
  for (const auto& [role, axes] : other.axes_) ratios.try_emplace(role, 1).first->second /= point_count(axes);
  double distance = 0;
  for (const auto& [role, ratio] : ratios) {
    const double factor = std::max(ratio, 1 / ratio);
    const bool is_stack = !role.reduces && !role.moves_input && role.moves_others &&
                          std::abs(factor - std::round(factor)) < 1e-9;
    distance += std::log(factor) * (is_stack ? kWeightOfStacking : 1);
  }
  return distance;
}

int StageLoops::differences_from(const StageLoops& other) const {
  const auto traits_of = [](const StageLoops& loops) {
    const Stage& stage = *loops.stage_;
    const std::vector<Stage>& chain = loops.computation_->stages;
    const bool ends_in_weights = !stage.axes.empty() && !loops.role_of(stage.axes.back()).moves_input;
    return std::array<ptrdiff_t, 6>{ends_in_weights ? 1 : 0, static_cast<ptrdiff_t>(stage.reducer),
                                    std::ssize(stage.axes),  std::ssize(stage.loads()),
                                    std::ssize(chain),       &stage - chain.data()};
  };
  const auto own = traits_of(*this), others = traits_of(other);
  int differences = 0;
  for (size_t trait = 0; trait < own.size(); ++trait) differences += own[trait] == others[trait] ? 0 : 1;
  return differences;
}

// Axes of equal extents pair up first, and the rest from the inside out.
std::map<std::string, std::string> StageLoops::partners_in(const StageLoops& other) const {
  std::map<std::string, std::string> partners;
  for (const auto& [role, axes] : axes_) {
    if (!other.axes_.contains(role)) continue;
    std::vector<Axis> free = other.axes_.at(role);
    for (const bool wants_equal : {true, false}) {
      for (const Axis& axis : axes) {
        const auto partner =
            wants_equal ? std::ranges::find(free, axis.largest(), &Axis::largest) : free.begin();
        if (partner != free.end() && partners.emplace(axis.name, partner->name).second) free.erase(partner);
      }
    }
  }
  return partners;
}

void StageLoops::translate(const NamedSchedule& found, const StageLoops& other, NamedSchedule& wanted) const {
  const std::map<std::string, std::string> partners = partners_in(other);
  const std::string own_prefix = knob_prefix(*computation_, *stage_);
  const std::string new_prefix = knob_prefix(*other.computation_, *other.stage_);
  const std::set<std::string> own_axes = stage_->axis_names();
  for (const auto& [knob, value] : found.knobs) {
    if (prefix_in(knob, *computation_) != own_prefix) continue;
    const std::string name = knob.substr(own_prefix.size());
    const std::string axis = name.substr(0, name.rfind('_'));
    if (partners.contains(axis)) {
      wanted.knobs.emplace(new_prefix + partners.at(axis) + name.substr(axis.size()), value);
    } else if (!own_axes.contains(axis)) {
      // It tiles an axis of a restatement, or is a choice for the whole sketch.
      wanted.knobs.emplace(new_prefix + name, value);
      wanted.knobs.emplace(name, value);
    }
  }
  if (!own_prefix.empty() && !new_prefix.empty()) return;
  for (const std::string& word : words_in(found.sketch))
    wanted.sketch +=
        (wanted.sketch.empty() ? "" : "_") + (partners.contains(word) ? partners.at(word) : word);
}

}  // namespace runnel
