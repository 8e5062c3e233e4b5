#include <fmt/format.h>

#include <algorithm>

#include "engine/features/device_model.h"

namespace runnel {

void remove_accesses(StatementProfile& s, const Target& /*target*/) {
  for (AccessProfile& access : s.accesses) access.instructions = 0;
}

std::string explain_accesses(const StatementProfile& s, const Target& /*target*/,
                             const Cause::ValueOf& value) {
  if (s.operations.issue_slots() == 0) return fmt::format("The statement {} only moves data.", s.label);
  double accesses = 0;
  for (const AccessProfile& access : s.accesses) accesses += value(access.instructions);
  return fmt::format("The statement {} makes {:.2f} loads and stores for each arithmetic instruction.",
                     s.label, accesses / value(s.instructions) / s.operations.issue_slots());
}

std::string occupancy_limiter(const StatementProfile& s, const Target& target, const Cause::ValueOf& value) {
  const auto& [resource, blocks] =
      *std::ranges::min_element(s.room_for_blocks, {}, [&](const auto& room) { return value(room.second); });
  return value(ceil_div(s.grid_size, target.gpu.multiprocessors)) < value(blocks) ? "the number of blocks"
                                                                                  : resource;
}

}  // namespace runnel
