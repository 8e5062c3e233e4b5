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

}  // namespace runnel
