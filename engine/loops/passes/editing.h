#pragma once

#include "engine/loops/passes/passes.h"

/// How passes find their way in a nest, and the pieces that they build from.
namespace runnel::passes {

/// Where a statement stands. It holds until a block around it changes.
struct Cursor {
  Block* block;
  Block::iterator at;

  Loop& loop() const { return std::get<Loop>(at->node); }
};

/// The loops around the store with that label, outermost first, and then the store itself.
std::vector<Cursor> path_to(LoopNest& nest, const std::string& label);

/// The same for the innermost store of a stage, without its host's loops. So it is indexed like
/// `stage.loops`.
std::vector<Cursor> path_of(LoopNest& nest, const PlacedStage& stage);

/// The loops around `body`. What they enclosed before is left out.
Block nested(std::span<const Loop> loops, Block body);
Block joined(std::initializer_list<Block> blocks);

/// The loops cut down to the counters that `keep` accepts.
std::vector<Loop> only(std::span<const Loop> loops,
                       const std::function<bool(const Counter&, LoopKind)>& keep);

/// The loops from `from` on that tell accumulators apart: the spatial ones, and all lanes of a reduction.
std::vector<Loop> tile_loops(std::span<const Loop> loops, size_t from);

/// Gives `buffer` a dimension for each counter of `loops`, and returns its element at those counters.
Access shape_after(const std::vector<Loop>& loops, Buffer& buffer);

enum class Panel : bool { First, Last };
/// `then` in one panel of a reduction, and `otherwise` in the others. `loops` lie outside its accumulators.
Block in_panel(std::span<const Loop> loops, Panel panel, const Block& then, const Block& otherwise);

/// A loop's body for the iteration `number`: the counters are its digits, and their tails are guarded.
Block iteration_of(const Loop& loop, const Formula& number);

/// Whether a store copies an element of global memory as it is. A GPU has faster ways to do that.
bool is_plain_copy(const LoopNest& nest, const Store& store);

/// The values that each counter in `block` can take.
Ranges ranges_in(const Block& block);

/// Rewrites the target and the loads of every store.
void map_accesses(Block& block, const std::function<Access(const Access&)>& rewrite);

/// `body` where `condition` holds. No feature is taken after the passes that use this, so it has no share.
Block only_if(const Formula& condition, Block body);

}  // namespace runnel::passes
