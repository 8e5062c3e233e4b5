#include "engine/backend/cpu/group_tiler.h"

#include <algorithm>
#include <numeric>

#include "engine/schedule/hidden.h"
#include "engine/schedule/structure.h"

namespace runnel::cpu {
namespace {

class GroupTiler {
 public:
  GroupTiler(Sketch& sketch, const Computation& original, GroupPlan& group, const InstructionSet& isa)
      : sketch_(sketch),
        original_(original),
        computation_(sketch.restated.value()),
        group_(group),
        written_(stages_of(original, group.written)),
        host_(group.stages.back()),
        isa_(isa) {
    for (auto& [name, plan] : group.plans) plan.boxes = {group.stages.begin(), group.stages.end()};
  }

  void run() {
    item_loop_ = tile_host();
    fuse_in_tile(sketch_, computation_, group_.stages,
                 [&](const Stage& stage) { return tile_member(stage); });
    skip_hidden_part();
    const ComputeAt item{.stage = {}, .consumer = host_, .loop = item_loop_};
    if (group_.winograd && group_.winograd->to_guard)
      guard_tiles(sketch_, *group_.winograd->to_guard, item, isa_);
    for (const ScaledForm& form : group_.scaled) {
      const bool has_host = group_.stages.size() > 1;
      for (const Stage& stage : form.preparing) {
        tile_stage(sketch_, stage, preparing_levels(stage, form, has_host, isa_));
        if (!has_host && &stage != &form.preparing.front())
          sketch_.steps.emplace_back(JoinRegion{stage.target.tensor});
      }
      guard_rows(sketch_, form, item, isa_);
    }
  }

 private:
  bool is_written(const std::string& name) const { return std::ranges::count(group_.written, name) > 0; }
  /// What a restatement adds for the host has the host's.
  std::string prefix_of(const std::string& name) const {
    return knob_prefix(original_, original_.stage(is_written(name) ? name : host_));
  }

  Tiling tile_fully(const Stage& stage) {
    const StagePlan& plan = group_.plans.at(stage.target.tensor);
    Tiling tiling = tile_stage(sketch_, stage, tile_levels(computation_, stage, plan, isa_),
                               prefix_of(stage.target.tensor));
    stage_operands(sketch_, computation_, stage, plan, tiling, isa_);
    if (plan.is_paired) sketch_.steps.emplace_back(AddInTurn{stage.target.tensor});
    return tiling;
  }

  /// Returns the loop at which the other stages are computed.
  std::string tile_host() {
    const Stage& host = computation_.stage(host_);
    if (const std::optional<WinogradForm>& form = group_.winograd) {
      return tile_outer_transforms(sketch_, *form, group_.plans.at(form->products), prefix_of(host_), isa_)
          .last_loop_through(kParallel);
    }
    if (!group_.rows.empty()) {
      const Hierarchy levels = row_levels(host, group_.rows, lanes_without_reuse(host.axes.back()));
      return tile_stage(sketch_, host, levels,
                        written_.size() < original_.stages.size() ? prefix_of(host_) : "")
          .last_loop_through(kWorkItem);
    }
    if (group_.stages.size() > 1) group_.plans.at(host_).item_tiles = item_tiles();
    return tile_fully(host).last_loop_through(kParallel);
  }

  /// With a halo, a square tile computes the least twice.
  std::map<std::string, int64_t> item_tiles() const {
    const Stage& host = written_.back();
    const StagePlan& plan = group_.plans.at(host_);
    const std::vector<Axis> axes = dividing_axes(written_);
    const auto shares = [&](const Axis& axis) { return !is_product(host) || reuses_along(host, axis); };
    const bool is_flat = std::ranges::count_if(axes, shares) == 1;
    const auto preferred = [&](const Axis& axis) {
      if (!shares(axis)) return 1;
      if (axis.name == plan.lanes) return 2;
      if (axis.name != row_axis(host, plan) || !has_reuse(host)) return 8;
      // AMX's register tile has as many rows as five others.
      if (plan.use && plan.use->instruction->fragment == Fragment::Tiles) return 2;
      return is_flat ? 8 : 3;
    };
    std::map<std::string, int64_t> tiles;
    for (const Axis& axis : axes) tiles[axis.name] = preferred(axis);
    return tiles;
  }

  /// Several vectors at once are independent chains of work.
  Tile lanes_without_reuse(const Axis& axis) {
    const int64_t one = isa_.lanes;
    if (axis.largest() < 4 * one) return lane_tile(axis, isa_);
    if (std::ranges::count(sketch_.knobs, "row_lanes", &Knob::name) == 0) {
      sketch_.add_choice("row_lanes", "floats that a stage without reuse works on at once",
                         {one, 2 * one, 4 * one}, 2 * one);
    }
    return Tile::of(kLanes, Formula::symbol("row_lanes"));
  }

  ComputeAt tile_member(const Stage& stage) {
    const std::string& name = stage.target.tensor;
    const std::optional<WinogradForm>& form = group_.winograd;
    // Winograd's tiles are whole ones, and so are the boxes that it adds.
    const bool is_in_tiles = form && (name == form->padded || name == form->input || name == form->products);
    const bool is_in_rows = !group_.rows.empty();
    ComputeAt site{.stage = name,
                   .consumer = host_,
                   .loop = item_loop_,
                   .row_padding = is_in_tiles || (!is_in_rows && pads_rows(stage)) ? kRowPadding : 0,
                   .stays_inside = !is_in_tiles && !is_in_rows};
    const auto is_prepared_by = [&](const ScaledForm& scaled) {
      return std::ranges::any_of(scaled.preparing,
                                 [&](const Stage& own) { return own.target.tensor == name; });
    };
    if (std::ranges::any_of(group_.scaled, is_prepared_by)) return site;
    if (group_.copies.contains(name)) {
      const Access source = loads_of(stage.result).front();
      const Axis& along = *std::ranges::min_element(stage.axes, {}, [&](const Axis& axis) {
        return step_length(source, computation_.tensor(source.tensor).shape, axis.name);
      });
      tile_stage(sketch_, stage, copy_levels(stage, along.name, lane_tile(along, isa_)));
    } else if (form && name == form->input) {
      tile_stage(sketch_, stage, input_transform_levels(stage, isa_));
    } else if (has_reuse(stage)) {
      group_.plans.at(name).site = site;
      tile_fully(stage);
    } else {
      const std::string& lanes = group_.plans.at(name).lanes;
      const std::vector<Axis> axes = stage.all_axes();
      const auto along = std::ranges::find(axes, lanes, &Axis::name);
      tile_stage(sketch_, stage,
                 plain_levels(stage, lanes, along == axes.end() ? Tile{} : lanes_without_reuse(*along)));
    }
    return site;
  }

  /// A box has long rows only if no work item cuts them. A bounds check would take the padding for elements.
  bool pads_rows(const Stage& stage) const {
    const Shape& shape = computation_.tensor(stage.target.tensor).shape;
    const auto checks_rows = [&](const Stage& reader) {
      return std::ranges::any_of(reader.loads(), [&](const Access& read) {
        return read.tensor == stage.target.tensor && read.is_checked(shape.size() - 1);
      });
    };
    return shape.size() > 1 && shape.back().largest() >= kLongRow &&
           std::ranges::none_of(computation_.stages, checks_rows) &&
           std::ranges::count(dividing_axes(written_), stage.target.indices.back().name(), &Axis::name) == 0;
  }

  /// Every stage stops after a whole number of each instruction's terms and rows.
  void skip_hidden_part() {
    if (written_.size() == 1 || !group_.rows.empty() || group_.winograd || !group_.scaled.empty()) return;
    const std::optional<HiddenPart> hidden = hidden_part(written_);
    if (!hidden) return;
    sketch_.arithmetic_share = hidden->visible_share(written_.front());
    std::map<std::string, int64_t> units;
    int64_t multiple = 1;
    for (const auto& [name, column] : hidden->columns) {
      const std::optional<MatrixUse>& use = group_.plans.at(name).use;
      units[name] = use && use->depth.name == column ? use->terms() : 1;
      const bool has_rows = use && use->row_axis && use->row_axis->name == column;
      multiple = std::lcm(multiple, has_rows ? use->rows : units[name]);
    }
    for (const auto& [name, column] : hidden->columns) {
      sketch_.steps.emplace_back(StopAfter{.stage = name,
                                           .axis = column,
                                           .leader = group_.written.front(),
                                           .row = hidden->row,
                                           .reach = hidden->reach,
                                           .multiple = multiple,
                                           .unit = units.at(name)});
    }
  }

  Sketch& sketch_;
  const Computation& original_;
  const Computation& computation_;
  GroupPlan& group_;
  std::vector<Stage> written_;
  std::string host_;
  const InstructionSet& isa_;
  std::string item_loop_;
};

}  // namespace

std::vector<Axis> rows_of(const Computation& computation, const Group& group) {
  constexpr double kMaxRowFloats = 1 << 20;
  const Computation own{computation.tensors, stages_of(computation, group)};
  std::vector<Axis> rows = shared_rows(own);
  if (rows.empty() || has_reuse(heaviest_stage(own))) return {};
  double floats = 0;
  for (const std::string& name : std::span(group).first(group.size() - 1))
    floats += static_cast<double>(element_count(own.tensor(name).shape).largest());
  return floats / point_count(rows) <= kMaxRowFloats ? rows : std::vector<Axis>{};
}

void tile_group(Sketch& sketch, const Computation& original, GroupPlan& group, const InstructionSet& isa) {
  GroupTiler(sketch, original, group, isa).run();
}

}  // namespace runnel::cpu
