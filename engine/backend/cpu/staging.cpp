// How the operands of a reduction reach a CPU's register tile: in place, packed, or through a copy.
#include <algorithm>

#include "engine/backend/cpu/rules.h"
#include "engine/schedule/structure.h"

namespace runnel::cpu {
namespace {

/// A tile with fewer steps is done before a prefetch would be.
constexpr double kMinPrefetchingReductionLength = 16;

/// Whether the reduction runs along rows of `operand` that lie so far apart that they crowd a few cache sets.
bool has_long_rows(const Computation& computation, const Stage& stage, const Access& operand) {
  const Axis& along = stage.reduce_axes.back();
  return stage.reduce_axes.size() == 1 && along.largest() >= 2 * kLongRow && operand.indices.size() > 1 &&
         step_length(operand, computation.tensor(operand.tensor).shape, along.name) == 1;
}

Staging plain_staging(const Computation& computation, const Stage& stage, const Access& operand,
                      const StagePlan& plan) {
  if (!can_copy(stage, operand.tensor) || plan.boxes.contains(operand.tensor)) return Staging::InPlace;
  const bool compact = packs_compactly(computation, stage, operand);
  if (is_constant(computation, Value::load(operand)) && compact) return Staging::PackedAhead;
  const bool reused =
      std::ranges::any_of(stage.axes, [&](const Axis& axis) { return !operand.mentions(axis.name); });
  // To widen a 16-bit float for each broadcast would take as long as the arithmetic.
  const bool is_widened = compact && reused && is_half(computation.tensor(operand.tensor).type);
  if (is_widened && plan.site && !operand.mentions(plan.lanes)) return Staging::CopiedInItem;
  if (stage.axes.empty() || !plan.copies) return Staging::InPlace;
  if (operand.checked != 0) return Staging::CopiedInItem;
  // A stage inside another's work item has no panels of its own to copy an operand for.
  if (!compact || !reused || plan.site) return Staging::InPlace;
  if (operand.mentions(plan.lanes)) return Staging::PackedInTile;
  return has_long_rows(computation, stage, operand) ? Staging::RowsInPanel : Staging::InPlace;
}

bool has_terms_apart(const Tensor& input, const Access& element, const StagePlan& plan) {
  return step_length(element, input.shape, plan.terms_axis) != 1;
}

/// The weights take the order of the loops, which is the instruction's. The input is read in place only if it
/// is just as the instruction wants it.
Staging staging_for_instruction(const Computation& computation, const Access& operand,
                                const StagePlan& plan) {
  const MatrixUse& use = plan.use.value();
  const Tensor& tensor = computation.tensor(operand.tensor);
  if (operand.mentions(plan.terms_axis) && operand.mentions(plan.lanes))
    return is_constant(computation, Value::load(operand)) ? Staging::PackedAhead : Staging::PackedInTile;
  if (!operand.mentions(plan.terms_axis)) return Staging::InPlace;
  // Several rows at once need a fixed stride, and a box may end within them.
  const bool has_unfit_rows =
      use.rows > 1 &&
      (plan.site || stride_along(operand, tensor.shape, use.row_axis.value().name).value().varies());
  const bool is_ready = tensor.type == use.instruction->x && operand.checked == 0 && !has_unfit_rows &&
                        !has_terms_apart(tensor, operand, plan);
  return is_ready ? Staging::InPlace : Staging::CopiedInItem;
}

/// Has the stage read `operand` from a copy that is made at `site`.
void copy_operand(Sketch& sketch, const Stage& stage, const Access& operand, const Tensor& source,
                  const StagePlan& plan, ComputeAt site, const InstructionSet& isa) {
  CacheRead read{.stage = stage.target.tensor, .tensor = source.name, .copy = site.stage};
  Stage copy{{site.stage, {}}, {}};
  for (const Size& size : source.shape) copy.axes.push_back({copy_axis(copy.axes.size()), size});
  const Axis row = copy.axes.back();
  Tile lanes = lane_tile(row, isa);
  if (plan.use) read.type = plan.use->instruction->x;
  if (plan.use && has_terms_apart(source, operand, plan)) {
    read.last_axis = plan.terms_axis;
    copy.axes.push_back({copy_axis(copy.axes.size()), plan.use->terms()});
  } else if (plan.use) {
    // Narrow elements are moved two vectors of floats at a time.
    if (row.largest() / 2 >= isa.lanes) lanes = Tile::fixed(kLanes, 2 * int64_t{isa.lanes});
    if (row.largest() >= kLongRow) site.row_padding = 2 * kRowPadding;
  }
  sketch.steps.insert(sketch.steps.end(), {read, site});
  tile_stage(sketch, copy, copy_levels(copy, row.name, lanes));
}

}  // namespace

Staging staging_of(const Computation& computation, const Stage& stage, const Access& operand,
                   const StagePlan& plan) {
  return plan.use ? staging_for_instruction(computation, operand, plan)
                  : plain_staging(computation, stage, operand, plan);
}

void stage_operands(Sketch& sketch, const Computation& computation, const Stage& stage, const StagePlan& plan,
                    const Tiling& tiling, const InstructionSet& isa) {
  const std::string& name = stage.target.tensor;
  if (point_count(stage.reduce_axes) >= kMinPrefetchingReductionLength &&
      is_large(computation.tensor(name)) && !plan.site)
    sketch.steps.emplace_back(PrefetchResults{name});
  for (const Access& operand : operands_of(stage)) {
    const Tensor& tensor = computation.tensor(operand.tensor);
    const auto copy_at = [&](const char* ending, const std::string& loop, int row_padding) {
      const ComputeAt site{
          .stage = computation.fresh_name(knob_prefix(computation, stage) + tensor.name + ending),
          .consumer = plan.site ? plan.site->consumer : name,
          .loop = loop,
          .row_padding = row_padding};
      copy_operand(sketch, stage, operand, tensor, plan, site, isa);
    };
    switch (staging_of(computation, stage, operand, plan)) {
      case Staging::InPlace: break;
      case Staging::PackedAhead:
        sketch.steps.emplace_back(
            Pack{.stage = name,
                 .tensor = tensor.name,
                 .prefetch_loop = is_large(tensor) ? tiling.last_loop_through(kStrip) : ""});
        break;
      case Staging::PackedInTile:
        sketch.steps.emplace_back(Pack{.stage = name,
                                       .tensor = tensor.name,
                                       .loop = tiling.last_loop_through(plan.site ? kStrip : kPanel)});
        break;
      case Staging::CopiedInItem:
        copy_at(plan.use || operand.checked == 0 ? "_copy" : "_pad",
                plan.site ? plan.site->loop : tiling.last_loop_through(kParallel), 0);
        break;
      case Staging::RowsInPanel: copy_at("_rows", tiling.last_loop_through(kPanel), kRowPadding); break;
    }
  }
}

}  // namespace runnel::cpu
