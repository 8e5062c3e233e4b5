#pragma once

#include "engine/schedule/sketch.h"

/// The one fusion rule. A computation is cut into groups, and each group is one launch. Its last stage is the
/// host: each of its tiles first computes just the boxes of the other stages that it needs.
namespace runnel {

using Group = std::vector<std::string>;  ///< The names of its stages, in order.

struct Cut {
  std::string name;
  std::vector<Group> groups;
};

/// Each stage by itself.
std::vector<Group> single_stages(const Computation& computation);

/// From one group for all, "fused", to one for each product, "unfused". Two groups are parted only where the
/// later needs nothing of the earlier but its last result.
std::vector<Cut> ways_to_cut(const Computation& computation);

/// Copies of the group's stages.
std::vector<Stage> stages_of(const Computation& computation, const Group& group);

/// Computes the group's other stages inside its host, which has its loops already. `tile_member` gives one of
/// them its own loops, and says where its box lies. A box takes the place of one that is dead by then.
void fuse_in_tile(Sketch& sketch, const Computation& computation, const Group& group,
                  const std::function<ComputeAt(const Stage&)>& tile_member);

// A producer may also share the box of the member that reads it, and then needs none of its own.

/// Whether `read` is the only read of a small window's result, as of a depthwise layer or a pool, or of an
/// elementwise one.
bool can_inline(const Computation& computation, const Access& read);
/// `reader`, with the result of `producer` written out wherever it reads that. If the producer reduces, the
/// reader must not, and must read it at one place.
Stage with_inlined(Stage reader, const Computation& computation, const Stage& producer);
/// Removes the stage and its tensor.
void remove_stage(Computation& computation, std::string name);

}  // namespace runnel
