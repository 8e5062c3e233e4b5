// The CPU's levels of loops and their default sizes, as tables for `tile_stage`.
#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/backend/cpu/rules.h"
#include "engine/schedule/structure.h"
#include "engine/schedule/summation.h"

namespace runnel::cpu {
namespace {

/// A shorter reduction axis is not worth cutting into panels.
constexpr int64_t kMinPanelledAxisLength = 32;
/// Taps this few are too short a loop, if no long one lies inside them.
constexpr int64_t kMaxUnrolledWindowLength = 3;
constexpr int64_t kMaxUnrolledSteps = 8;
/// A longer panel's sums would grow so large that their rounding shows in a row with few large values.
constexpr double kMaxPairedPanel = 256;
/// A default work item of a stage without reuse covers about this many output elements.
constexpr int64_t kElementsInTask = 8192;

class LevelTable {
 public:
  LevelTable(const Computation& computation, const Stage& stage, const StagePlan& plan,
             const InstructionSet& isa)
      : computation_(computation),
        stage_(stage),
        plan_(plan),
        use_(plan.use ? &*plan.use : nullptr),
        isa_(isa),
        has_reuse_(has_reuse(stage)),
        spatial_(stage.axes),
        reused_(stage.axes, [&](const Axis& axis) { return reuses_along(stage, axis); }),
        lanes_(plan.lanes),
        rows_(row_axis(stage, plan)) {}

  Hierarchy make() {
    table_.sums_from = kReduce;
    table_.instruction = use_ != nullptr ? use_->instruction : nullptr;
    if (plan_.is_alone()) {
      add_own_work_items();
    } else {
      add_shared_work_items();
    }
    add_register_tile();
    add_panels();
    add_steps();
    if (const std::vector<Axis> axes = stage_.all_axes(); !plan_.lanes.empty()) {
      const Axis& along = *std::ranges::find(axes, plan_.lanes, &Axis::name);
      table_.add({{lanes_, use_ != nullptr ? Tile::fixed(kLanes, isa_.lanes) : lane_tile(along, isa_)}});
    }
    return table_;
  }

 private:
  bool stages(Staging way, bool only_large) const {
    return std::ranges::any_of(operands_of(stage_), [&](const Access& operand) {
      return staging_of(computation_, stage_, operand, plan_) == way &&
             (!only_large || is_large(computation_.tensor(operand.tensor)));
    });
  }

  /// Where the register tiles along an axis go.
  Level level_of(const Axis& axis) const {
    if (!reused_.contains(axis)) return kWorkItem;
    return lanes_.contains(axis) ? kStrip : kCache;
  }

  int64_t preferred_vectors() const { return isa_.registers / 8; }

  int64_t preferred_task(size_t position) const {
    if (has_reuse_) return 1;
    int64_t covered = 1;
    if (const Axis& axis = stage_.axes[position]; lanes_.contains(axis))
      covered = preferred_vectors() * lane_tile(axis, isa_).preferred;
    for (const Axis& inner : std::span(stage_.axes).subspan(position + 1)) covered *= inner.largest();
    for (const Axis& reduced : stage_.reduce_axes) covered *= std::min<int64_t>(reduced.largest(), 8);
    return std::max<int64_t>(kElementsInTask / covered, 1);
  }

  void add_own_work_items() {
    table_.outer.push_back({spatial_, kParallel});
    for (size_t a = 0; a < stage_.axes.size(); ++a)
      table_.add(
          {{AxisSet(stage_.axes[a].name), {kWorkItem, "task", "tiles in one work item", preferred_task(a)}}});
    // A copy of the input should serve several strips, and a strip of large weights many rows.
    int64_t strips = stages(Staging::RowsInPanel, false) ? 8 : 1;
    int64_t rows = stages(Staging::PackedAhead, true) ? 32 : 8;
    if (use_ != nullptr) std::tie(strips, rows) = std::pair(4, 8);
    table_.add({{reused_ & lanes_, {kStrip, "cache", "register tiles that share a panel", strips}},
                {reused_ - lanes_, {kCache, "cache", "register tiles that share a panel", rows}}});
  }

  void add_shared_work_items() {
    for (const Axis& axis : stage_.axes) {
      const AxisSet own(axis.name);
      const bool parts = plan_.item_tiles && plan_.item_tiles->contains(axis.name);
      table_.outer.push_back({own, parts ? kParallel : level_of(axis)});
      if (parts)
        table_.add(
            {{own,
              {level_of(axis), "item", "register tiles in one work item", plan_.item_tiles->at(axis.name)}}});
    }
  }

  void add_register_tile() {
    for (const auto& [axis, extent] : plan_.register_tile)
      table_.add({{AxisSet(axis), Tile::of(axis == plan_.lanes ? kVectors : kRows, extent)}});
    if (!plan_.register_tile.empty()) return add_instruction_rows();
    Tile vectors{kVectors, "reg", "vectors in the register tile", preferred_vectors(), isa_.registers / 2};
    Tile rows{kRows, "reg", "rows in the register tile", has_reuse_ ? 6 : 1,
              has_reuse_ ? isa_.registers - 2 : 8};
    if (use_ != nullptr && use_->instruction->rows > 1) {
      rows.meaning = "instructions along the rows of the register tile";
      rows.preferred /= use_->instruction->rows;
    }
    // Beside its sums, a paired tile holds two rows of weights and four more values.
    if (plan_.is_paired) rows.preferred = (isa_.registers - 4) / vectors.preferred - 2;
    // AMX has eight registers: for two by two tiles of sums, and for their operands.
    if (use_ != nullptr && use_->instruction->fragment == Fragment::Tiles)
      vectors.preferred = vectors.largest = rows.preferred = rows.largest = 2;
    table_.add({{lanes_ & spatial_, vectors}, {rows_, rows}});
    add_instruction_rows();
  }

  void add_instruction_rows() {
    if (use_ != nullptr && use_->rows > 1) table_.add({{rows_, Tile::fixed(kMatrix, use_->rows)}});
  }

  const Axis& longest_reduction() const {
    return *std::ranges::max_element(stage_.reduce_axes, {}, &Axis::largest);
  }

  /// The blocks of a scaled product are its panels. A stage that takes its register tile from its host has
  /// none.
  void add_panels() {
    if (!has_reuse_ || !plan_.register_tile.empty()) return;
    if (use_ != nullptr && use_->product.scaling && !use_->product.scaling->blocks.empty()) {
      table_.outer.push_back({AxisSet(use_->product.scaling->blocks), kPanel});
      return;
    }
    const Axis& depth = use_ != nullptr ? use_->depth : longest_reduction();
    if (depth.largest() < (use_ != nullptr ? kLongRow : kMinPanelledAxisLength)) return;
    const bool is_last = &depth == &stage_.reduce_axes.back();
    Tile panel{kReduce, "panel", "reduction steps between spills of the tile", is_last ? 64 : 256};
    // Only the panels' totals are added up in doubles, so that the register tile keeps its speed.
    if (sums_in_doubles(computation_.tensors, stage_)) {
      const double terms_in_step =
          kMaxUnrolledSteps * point_count(stage_.reduce_axes) / static_cast<double>(depth.largest());
      panel.largest = static_cast<int64_t>(std::max(kMaxFloatProductLength / terms_in_step, 1.0));
    }
    if (plan_.is_paired) {
      const double others = point_count(stage_.reduce_axes) / static_cast<double>(depth.largest());
      panel.preferred = panel.largest = static_cast<int64_t>(std::max(kMaxPairedPanel / others, 1.0));
    }
    table_.outer.push_back({AxisSet(depth.name), kPanel});
    table_.add({{AxisSet(depth.name), panel}});
  }

  void add_steps() {
    if (!stage_.reduces()) return;
    const AxisSet terms(plan_.terms_axis);
    table_.outer.insert(table_.outer.end(), {{terms, kMatrix}, {AxisSet(stage_.reduce_axes), kReduce}});
    const auto unrolled = [](int64_t preferred, int64_t largest) {
      return Tile{.level = kUnroll,
                  .name = "unroll",
                  .meaning = "unrolled reduction steps",
                  .preferred = preferred,
                  .largest = largest,
                  .must_divide = true};
    };
    if (use_ != nullptr) {
      table_.add({{AxisSet(use_->depth.name), unrolled(use_->rows > 1 ? 1 : 2, kMaxUnrolledSteps / 2)},
                  {terms, Tile::fixed(kGroup, use_->instruction->group)}});
      return;
    }
    const AxisSet last = AxisSet(stage_.reduce_axes.back().name) - lanes_;
    if (plan_.is_paired) return table_.add({{last, unrolled(1, 2)}});
    const AxisSet short_taps(stage_.reduce_axes, [&](const Axis& axis) {
      return &axis >= &longest_reduction() && axis.largest() <= kMaxUnrolledWindowLength;
    });
    const int64_t halved = plan_.register_tile.empty() ? 1 : 2;
    table_.add({{last, unrolled(4 / halved, kMaxUnrolledSteps / halved)},
                {short_taps - last - lanes_, unrolled(1, kMaxUnrolledSteps)}});
  }

  const Computation& computation_;
  const Stage& stage_;
  const StagePlan& plan_;
  const MatrixUse* use_;
  const InstructionSet& isa_;
  bool has_reuse_;
  AxisSet spatial_, reused_, lanes_, rows_;
  Hierarchy table_ = cpu_levels();
};

}  // namespace

Hierarchy cpu_levels(TailPolicy tails) {
  return {.kinds = {{kParallel, LoopKind::Parallel},
                    {kUnroll, LoopKind::Unrolled},
                    {kRows, LoopKind::Unrolled},
                    {kVectors, LoopKind::Unrolled},
                    {kMatrix, LoopKind::Matrix},
                    {kLanes, LoopKind::Vector},
                    {kGroup, LoopKind::Matrix}},
          .tails = tails};
}

Tile lane_tile(const Axis& axis, const InstructionSet& isa) {
  const auto covering = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(axis.largest())));
  return Tile::fixed(kLanes, std::clamp<int64_t>(covering, 2, isa.lanes));
}

Hierarchy tile_levels(const Computation& computation, const Stage& stage, const StagePlan& plan,
                      const InstructionSet& isa) {
  return LevelTable(computation, stage, plan, isa).make();
}

Hierarchy row_levels(const Stage& host, const std::vector<Axis>& rows, const Tile& lanes) {
  const AxisSet last_row(rows.back().name);
  Hierarchy table = cpu_levels();
  table.outer = {
      {AxisSet(rows), kParallel}, {AxisSet(host.axes), kCache}, {AxisSet(host.reduce_axes), kReduce}};
  table.inner = {{AxisSet(rows) - last_row, {kWorkItem, "task", "rows in one work item", 1}},
                 {last_row, {kWorkItem, "task", "groups of rows in one work item", 8}},
                 {last_row, {kStrip, "group", "rows that pass each stage together", 2, 16}},
                 {AxisSet(host.axes.back().name), lanes}};
  return table;
}

Hierarchy plain_levels(const Stage& stage, const std::string& vector_axis, const Tile& lanes) {
  Hierarchy table = cpu_levels();
  table.outer = {{AxisSet(stage.axes), kWorkItem}, {AxisSet(stage.reduce_axes), kReduce}};
  table.inner = {{AxisSet(vector_axis), lanes}};
  for (const Formula& index : stage.target.indices)
    table.order.push_back(*std::ranges::find(stage.axes, index.name(), &Axis::name));
  table.order.insert(table.order.end(), stage.reduce_axes.begin(), stage.reduce_axes.end());
  return table;
}

Hierarchy copy_levels(const Stage& copy, const std::string& along, const Tile& lanes) {
  constexpr int64_t kTransposedRun = 4;
  const AxisSet read(along);
  Hierarchy table = cpu_levels();
  table.outer = {{read, kCache}, {AxisSet(copy.axes), kWorkItem}};
  table.inner = {{read, lanes}, {AxisSet(copy.axes.back().name) - read, Tile::fixed(kRows, kTransposedRun)}};
  return table;
}

Hierarchy preparing_levels(const Stage& stage, const ScaledForm& form, bool has_host,
                           const InstructionSet& isa) {
  constexpr int64_t kVectorsAtOnce = 2;
  const std::vector<Axis> rows = has_host ? std::vector<Axis>{} : form.rows;
  const Axis last = stage.all_axes().back();
  Hierarchy table = cpu_levels();
  table.outer = {
      {AxisSet(rows), kParallel}, {AxisSet(stage.axes), kCache}, {AxisSet(stage.reduce_axes), kReduce}};
  table.inner = {{AxisSet(last.name), Tile::fixed(kLanes, kVectorsAtOnce * isa.lanes)}};
  if (!rows.empty()) {
    const double in_row = point_count(form.preparing.front().all_axes()) / point_count(rows);
    table.add({{AxisSet(rows.back().name),
                Tile::fixed(kWorkItem, static_cast<int64_t>(std::ceil(kElementsInTask / in_row)))}});
  }
  return table;
}

}  // namespace runnel::cpu
