// A chain of stages with products among them is cut into groups. A group is one parallel region: each work
// item takes a tile of the last stage, and first computes just the boxes of the others that this needs. There
// is a sketch for each way to cut, from one group for all to one for each product.

#include <algorithm>
#include <ranges>

#include "engine/backend/cpu/rules.h"
#include "engine/backend/cpu/stage_tiler.h"
#include "engine/schedule/hidden.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/canonical.h"

namespace runnel::cpu {
namespace {

/// No cut stores more between two groups. Attention's memory then grows with the length, and not its square.
constexpr int64_t kMaxStoredBytes = 16 << 20;
/// Rows of a box that are this long crowd a few cache sets.
constexpr int64_t kMinPaddedRow = 256;

using Group = std::vector<std::string>;  ///< The names of its stages, in order.

const Stage& stage_named(const Computation& computation, const std::string& name) {
  return *std::ranges::find(computation.stages, name, [](const Stage& stage) { return stage.target.tensor; });
}

bool reads(const Stage& stage, const std::string& tensor) {
  return std::ranges::count(stage.loads(), tensor, &Access::tensor) > 0;
}

/// The longest step that a vector along `axis` takes in one of `accesses`, where constants do not count.
int64_t widest_step(const Computation& computation, const std::vector<Access>& accesses,
                    const std::string& axis) {
  int64_t widest = 0;
  for (const Access& access : accesses) {
    const Tensor& tensor = computation.tensor(access.tensor);
    if (tensor.role != Role::Constant) widest = std::max(widest, step_length(access, tensor.shape, axis));
  }
  return widest;
}

/// Where each operand of a product lies along the sum, as queries and keys do, there are three ways to fill
/// the lanes: transpose one operand, transpose the other, or add up across lanes. The likeliest comes first.
std::vector<std::string> ways_to_multiply(const Computation& computation, const Stage& stage, int lanes) {
  const Axis& depth = stage.reduce_axes.back();
  const std::vector<Access> operands = loads_of(stage.term);
  const bool lies_along_sum = std::ranges::all_of(operands, [&](const Access& operand) {
    const Tensor& tensor = computation.tensor(operand.tensor);
    return tensor.role == Role::Input && operand.checked == 0 && can_copy(stage, operand.tensor) &&
           packs_compactly(computation, stage, operand);
  });
  if (!is_product(stage) || !lies_along_sum) return {};
  const std::vector<Axis> dividing = dividing_axes(computation.stages);
  const auto worth = [&](const Axis& axis) {
    std::vector<Access> masks = loads_of(stage.result);
    const bool gathers = std::ranges::any_of(masks, [&](const Access& mask) {
      return step_length(mask, computation.tensor(mask.tensor).shape, axis.name) > 1;
    });
    return std::pair(!gathers, std::ranges::count(dividing, axis.name, &Axis::name));
  };
  std::vector<Axis> axes = stage.axes;
  std::erase_if(axes, [&](const Axis& axis) { return !reuses_along(stage, axis) || axis.largest() < lanes; });
  std::ranges::stable_sort(axes, std::greater{}, worth);
  std::vector<std::string> names(axes.size());
  std::ranges::transform(axes, names.begin(), &Axis::name);
  const bool has_few_rows =
      axes.size() < 2 || std::ranges::any_of(axes, [](const Axis& axis) { return axis.extent.varies(); });
  if (has_few_rows && widest_step(computation, operands, depth.name) == 1)
    names.insert(axes.size() < 2 ? names.begin() : names.end(), depth.name);
  return names;
}

class ChainTiler {
 public:
  ChainTiler(Sketch& sketch, const InstructionSet& isa)
      : sketch_(sketch), computation_(sketch.restated.value()), isa_(isa) {}

  /// `first_axis` is the vector axis of the first stage, or empty to choose it as for any other.
  void run(std::vector<Group> groups, const std::string& first_axis) {
    if (!first_axis.empty()) {
      const std::string first = groups.front().front();
      choices_[first] = {first_axis, false};
      if (groups.front().size() > 1) transpose_operands(first, first_axis, groups.front());
    }
    for (const Group& group : groups) {
      for (const std::string& name : group) choose_lanes(name, group);
    }
    for (const Group& group : groups) tile(group);
  }

 private:
  /// Adds a stage for each operand that does not lie along the lanes. It has a dimension for each axis.
  void transpose_operands(const std::string& reader, const std::string& lanes, Group& group) {
    const Stage product = stage_named(computation_, reader);
    for (const Access& operand : loads_of(product.term)) {
      if (widest_step(computation_, {operand}, lanes) <= 1) continue;
      Stage copy{{computation_.fresh_name(operand.tensor + "_turned"), {}}, product.all_axes()};
      std::erase_if(copy.axes, [&](const Axis& axis) { return !operand.mentions(axis.name); });
      std::ranges::stable_partition(copy.axes, [&](const Axis& axis) { return axis.name != lanes; });
      for (const Axis& axis : copy.axes) copy.target.indices.push_back(axis.symbol());
      copy.result = Value::load(operand);
      const std::string name = copy.target.tensor;
      computation_.tensors.push_back({name, shape_of(copy.axes), Role::Temporary});
      for (Stage& stage : computation_.stages) {
        if (stage.target.tensor != reader) continue;
        stage.term = map_loads(stage.term, [&](const Access& read) {
          return Value::load(read == operand ? copy.target : read);
        });
      }
      turned_[name] = std::ranges::min(copy.axes, {}, [&](const Axis& axis) {
                        return widest_step(computation_, {operand}, axis.name);
                      }).name;
      computation_.stages.insert(computation_.stages.begin(), std::move(copy));
      group.insert(group.begin(), name);
    }
  }

  /// A product chooses as it would alone. Any other stage follows the largest box that it reads. A box is
  /// then laid out along the lanes that write it.
  void choose_lanes(const std::string& name, const Group& group) {
    const Stage& stage = stage_named(computation_, name);
    if (turned_.contains(name)) return;
    CpuChoice choice = cpu_choices(computation_, stage, isa_.lanes).front();
    for (const Access& read : is_product(stage) ? std::vector<Access>{} : stage.loads()) {
      const bool is_whole =
          std::ranges::count(group, read.tensor) > 0 && read.indices.size() == stage.all_axes().size();
      if (is_whole && read.indices.back().op() == Op::Symbol) choice = {read.indices.back().name()};
    }
    const std::string lanes = choices_.try_emplace(name, choice).first->second.vector_axis;
    if (name == group.back()) return;
    std::vector<size_t> order(stage.target.indices.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_partition(order, [&](size_t d) { return stage.target.indices[d].name() != lanes; });
    permute_tensor(computation_, name, order);
  }

  /// With a halo, a square tile computes the least twice.
  std::map<std::string, int64_t> item_tiles(const std::vector<Stage>& stages) const {
    const Stage& last = stages.back();
    const std::string& lanes = choices_.at(last.target.tensor).vector_axis;
    const std::vector<Axis> axes = dividing_axes(stages);
    const auto shares = [&](const Axis& axis) { return !is_product(last) || reuses_along(last, axis); };
    const bool is_flat = std::ranges::count_if(axes, shares) == 1;
    std::map<std::string, int64_t> tiles;
    for (const Axis& axis : axes) {
      const bool has_rows = axis.name == row_axis(last, lanes) && has_reuse(last);
      tiles[axis.name] = !shares(axis) ? 1 : axis.name == lanes ? 2 : has_rows && !is_flat ? 3 : 8;
    }
    return tiles;
  }

  void tile(const Group& group) {
    std::vector<Stage> stages;
    for (const std::string& name : group) {
      // A work item may have to transpose all of an operand. That is no reason not to cut the others.
      if (!turned_.contains(name)) stages.push_back(stage_named(computation_, name));
    }
    const std::string& host = group.back();
    Sharing sharing{.boxes = {group.begin(), group.end()}};
    if (group.size() > 1) sharing.item_tiles = item_tiles(stages);
    const std::string item_loop =
        tile_stage(sketch_, computation_, stage_named(computation_, host), choices_.at(host), isa_, sharing);
    sharing.item_tiles.reset();
    for (const std::string& name : std::span(group).first(group.size() - 1)) {
      const Stage& stage = stage_named(computation_, name);
      sharing.site =
          ComputeAt{name, host, item_loop, false, pads_rows(stage, stages) ? kRowPadding : 0, false, true};
      if (turned_.contains(name)) {
        attach_transposing(sketch_, *sharing.site, stage.axes, turned_.at(name), stage.axes.back().name,
                           isa_);
      } else if (has_reuse(stage)) {
        tile_stage(sketch_, computation_, stage, choices_.at(name), isa_, sharing);
      } else {
        attach_plainly(stage, *sharing.site, stages);
      }
    }

    if (const std::optional<HiddenPart> hidden = hidden_part(stages)) {
      sketch_.arithmetic_share = hidden->visible_share(stages.front());
      for (const auto& [name, column] : hidden->columns)
        sketch_.steps.emplace_back(
            StopAfter{name, column, stages.front().target.tensor, hidden->row, hidden->reach});
    }
  }

  bool pads_rows(const Stage& stage, const std::vector<Stage>& group) const {
    const Shape& shape = computation_.tensor(stage.target.tensor).shape;
    const auto is_checked = [&](const Stage& reader) {
      return std::ranges::any_of(reader.loads(), [&](const Access& read) {
        return read.tensor == stage.target.tensor && read.is_checked(shape.size() - 1);
      });
    };
    return shape.size() > 1 && shape.back().largest() >= kMinPaddedRow &&
           std::ranges::none_of(group, is_checked) &&
           std::ranges::count(dividing_axes(group), stage.target.indices.back().name(), &Axis::name) == 0;
  }

  void attach_plainly(const Stage& stage, const ComputeAt& site, const std::vector<Stage>& group) {
    const std::string& lanes = choices_.at(site.stage).vector_axis;
    std::vector<Axis> axes;
    axes.reserve(stage.axes.size());
    for (const Formula& index : stage.target.indices)
      axes.push_back(*std::ranges::find(stage.axes, index.name(), &Axis::name));
    const std::vector<Axis> all = stage.all_axes();
    const auto along = std::ranges::find(all, lanes, &Axis::name);
    if (!width_ && along != all.end() && along->largest() >= int64_t{4} * isa_.lanes) {
      const int64_t one = isa_.lanes;
      width_ = sketch_.add_choice("row_lanes", "floats that a stage without reuse works on at once",
                                  {one, 2 * one, 4 * one}, 2 * one);
    }
    attach(sketch_, site, axes, stage.reduce_axes, lanes,
           along == all.end()                           ? Tile{}
           : along->largest() < int64_t{4} * isa_.lanes ? lane_tile(*along, isa_)
                                                        : Tile::of(kLanes, width_.value()));
    for (const Access& read : stage.reduces() ? std::vector<Access>{} : stage.loads()) {
      const auto later =
          std::ranges::find(group, site.stage, [](const Stage& other) { return other.target.tensor; }) + 1;
      const bool is_box =
          std::ranges::any_of(group, [&](const Stage& other) { return other.target == read; });
      if (!is_box || read.indices != stage.target.indices ||
          std::ranges::count(stage.loads(), read.tensor, &Access::tensor) > 1 ||
          computation_.tensor(read.tensor).type != computation_.tensor(site.stage).type ||
          std::any_of(later, group.end(), [&](const Stage& other) { return reads(other, read.tensor); }))
        continue;
      sketch_.steps.emplace_back(Overwrite{site.stage, read.tensor});
      return;
    }
  }

  Sketch& sketch_;
  Computation& computation_;
  const InstructionSet& isa_;
  std::map<std::string, CpuChoice> choices_;
  std::map<std::string, std::string> turned_;  ///< For each transposed copy, the axis that it reads along.
  std::optional<Formula> width_;
};

/// Whether all that the stages from `at` on need of the earlier ones is the result of the one before.
bool can_cut(const Computation& computation, size_t at) {
  const std::span stages(computation.stages);
  return (has_reuse(stages[at - 1]) || has_reuse(stages[at])) &&
         computation.tensor(stages[at - 1].target.tensor).bytes().largest() <= kMaxStoredBytes &&
         std::ranges::none_of(stages.first(at - 1), [&](const Stage& earlier) {
           return std::ranges::any_of(
               stages.subspan(at), [&](const Stage& later) { return reads(later, earlier.target.tensor); });
         });
}

std::vector<Group> cut_at(const Computation& computation, const std::vector<size_t>& cuts) {
  std::vector<Group> groups(1);
  for (size_t s = 0; s < computation.stages.size(); ++s) {
    if (std::ranges::count(cuts, s) > 0) groups.emplace_back();
    groups.back().push_back(computation.stages[s].target.tensor);
  }
  return groups;
}

}  // namespace

void chain_rule(const Computation& computation, const Target& target, std::vector<Sketch>& sketches) {
  if (!sketches.empty() || !is_chain_of_products(computation)) return;
  const auto add = [&](const std::string& name, const std::vector<size_t>& cuts,
                       const std::string& first_axis) {
    Sketch& sketch =
        sketches.emplace_back(Sketch{.name = name, .restated = computation, .pretrained = false});
    ChainTiler(sketch, target.isa()).run(cut_at(computation, cuts), first_axis);
  };
  const std::vector<std::string> ways =
      ways_to_multiply(computation, computation.stages.front(), target.isa().lanes);
  for (const std::string& axis : ways) add("fused_" + axis, {}, axis);
  if (ways.empty()) add("fused", {}, "");
  std::vector<size_t> cuts;
  for (size_t at = 1; at < computation.stages.size(); ++at) {
    if (can_cut(computation, at)) cuts.push_back(at);
  }
  // Between two products of inputs, one cut alone would store as much as both.
  for (const size_t at : cuts.size() > 1 && ways.empty() ? cuts : std::vector<size_t>{})
    add("cut_after_" + computation.stages[at - 1].target.tensor, {at}, "");
  if (!cuts.empty()) add("unfused", cuts, "");
}

}  // namespace runnel::cpu
