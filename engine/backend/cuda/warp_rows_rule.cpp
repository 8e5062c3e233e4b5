// A warp, or a few, for each row: of a softmax or a norm, or of the weights that one row of input meets. Its
// threads take the row in runs of up to 16 bytes, and add up by shuffles. What a later stage needs of an
// earlier one is a number in a register, or is written out again, which costs nothing once the compiler sees
// it twice.

#include <algorithm>
#include <bit>
#include <numeric>

#include "engine/backend/cuda/rules.h"
#include "engine/formula/rewrite.h"
#include "engine/schedule/contraction.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/typing.h"

namespace runnel::gpu {
namespace {

constexpr int64_t kMaxRowsInBlock = 16;
constexpr size_t kMaxInlinedNodes = 400;

/// The computation without the temporaries that do not reduce, unless its expressions would grow too large.
std::optional<Computation> with_only_reductions_kept(Computation computation) {
  for (auto stage = computation.stages.begin(); stage + 1 != computation.stages.end();) {
    if (stage->reduces()) {
      ++stage;
      continue;
    }
    const Value result = stored_result(computation, *stage);
    const auto inlined = [&](const Access& read) {
      if (read.tensor != stage->target.tensor) return Value::load(read);
      Bindings positions;
      for (size_t d = 0; d < read.indices.size(); ++d)
        positions[stage->target.indices[d].name()] = read.indices[d];
      return map_formulas(result, substitution(positions));
    };
    for (Stage& reader : std::span(stage + 1, computation.stages.end())) {
      reader.term = map_loads(reader.term, inlined);
      reader.result = map_loads(reader.result, inlined);
      if (node_count(reader.term + reader.result) > kMaxInlinedNodes) return {};
    }
    std::erase_if(computation.tensors,
                  [&](const Tensor& tensor) { return tensor.name == stage->target.tensor; });
    stage = computation.stages.erase(stage);
  }
  return computation;
}

class RowTiler {
 public:
  RowTiler(Sketch& sketch, const std::vector<Axis>& rows)
      : sketch_(sketch), computation_(sketch.restated.value()), rows_(rows) {}

  void run() {
    const std::string& output = computation_.stages.back().target.tensor;
    for (const Stage& stage : computation_.stages) {
      if (computation_.tensor(stage.target.tensor).role == Role::Derived) {
        bind_plainly(sketch_, stage);
        continue;
      }
      place(stage, stage.target.tensor == output);
      if (stage.target.tensor != output)
        sketch_.steps.emplace_back(ComputeAt{stage.target.tensor, output, kTeamLoop});
    }
    form_team(sketch_, output, "", most_runs_);
  }

 private:
  /// The longest that divides the axis, leaves work for a whole warp, and fits an access to the largest
  /// operand.
  int64_t run_along(const Axis& axis, int64_t work) const {
    const Tensor largest = std::ranges::max(computation_.arguments(), {}, [](const Tensor& tensor) {
      return element_count(tensor.shape).largest();
    });
    const auto enough =
        static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(tiles_needed(work, kWarpSize))));
    return common_divisor(axis.extent, std::min(run_of(largest.type), enough));
  }

  void place(const Stage& stage, bool is_host) {
    Tiling tiling(sketch_, stage.target.tensor, "");
    std::vector<Axis> dealt;
    for (const Axis& axis : stage.all_axes()) {
      if (std::ranges::find(rows_, axis.name, &Axis::name) == rows_.end()) {
        dealt.push_back(axis);
      } else if (is_host && axis.name == rows_.back().name) {
        // A team of several warps has barriers, which no row of a block may skip.
        tiling.place(axis, kBlock, {{kThread, "rows", "rows of a block", 2, kMaxRowsInBlock, true}});
      } else {
        tiling.place(axis, is_host ? kBlock : kRepeat);
      }
    }
    const int64_t run = run_along(dealt.back(), points_of(dealt));
    for (const Axis& axis : dealt)
      tiling.place(axis, kTeam, {Tile::of(kUnroll, &axis == &dealt.back() ? run : 1)});
    tiling.finish(band_kinds());
    most_runs_ = std::max(most_runs_, points_of(dealt) / run);
  }

  Sketch& sketch_;
  const Computation& computation_;
  const std::vector<Axis>& rows_;
  int64_t most_runs_ = 1;
};

/// One reduction, with its constants laid out along it.
std::optional<Computation> lone_reduction(const Computation& computation) {
  const Stage& stage = computation.stages.front();
  if (!suits_a_team(stage) || !loses_little_reuse(stage) ||
      (matrices_of(computation, stage) && points_of(stage.axes) > points_of(stage.reduce_axes) / 2))
    return {};
  return with_packed_constants(computation, 0, [&](const Stage& reader, const Access& operand) {
    const Axis& last = reader.reduce_axes.back();
    const bool is_strided =
        stride_along(operand, computation.tensor(operand.tensor).shape, last.name).value_or(0).largest() > 1;
    return is_strided && can_stage(computation, stage) ? &last : nullptr;
  });
}

/// Stages that each leave one number for a row, and then the row's results.
std::optional<Computation> reductions_of_rows(const Computation& computation, const std::vector<Axis>& rows) {
  if (rows.empty() || has_reuse(heaviest_stage(computation)) || computation.stages.back().reduces())
    return {};
  std::optional<Computation> kept = with_only_reductions_kept(computation);
  if (!kept || std::ranges::none_of(kept->stages, suits_a_team)) return {};
  const auto is_wider = [&](const Stage& stage) {
    return stage.reduces() && stage.axes.size() != rows.size();
  };
  return std::ranges::any_of(kept->stages, is_wider) ? std::nullopt : kept;
}

}  // namespace

void warp_rows_rule(const Computation& computation, const Target& /*target*/, std::vector<Sketch>& sketches) {
  const bool is_alone = computation.stages.size() == 1;
  const std::vector<Axis> rows = is_alone ? computation.stages.front().axes : shared_rows(computation);
  Sketch sketch{.name = "warp_rows",
                .restated = is_alone ? lone_reduction(computation) : reductions_of_rows(computation, rows),
                .pretrained = false};
  if (!sketch.restated) return;
  RowTiler(sketch, rows).run();
  sketches.insert(!is_alone || rows.size() <= 1 ? sketches.begin() : sketches.end(), std::move(sketch));
}

}  // namespace runnel::gpu
