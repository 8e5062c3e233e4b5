#include <fmt/format.h>

#include "engine/backend/cuda/rules.h"
#include "engine/support/text.h"

namespace runnel::gpu {
namespace {

using Statement = const StatementProfile&;
using ValueOf = const Cause::ValueOf&;

/// The fewest sectors, or passes through the banks, in which a warp's access can be served.
double fewest_pieces(const AccessProfile& access) {
  return is_global(access.scope) ? 4 : access.width > 1 ? 2 : 1;
}

template <bool Global>
void remove_pieces(StatementProfile& s, const Target& /*target*/) {
  for (AccessProfile& access : s.accesses) {
    if (is_global(access.scope) == Global) access.pieces = min(access.pieces, fewest_pieces(access));
  }
}

template <bool Global>
std::string explain_pieces(Statement s, const Target& /*target*/, ValueOf value) {
  const AccessProfile& worst = *std::ranges::max_element(s.accesses, {}, [&](const AccessProfile& access) {
    return is_global(access.scope) == Global ? value(access.pieces) / fewest_pieces(access) : 0;
  });
  return fmt::format("A warp's access to {} takes {:.3g} {}, where {:.0f} would do.", worst.buffer,
                     value(worst.pieces), Global ? "sectors of memory" : "passes through the banks",
                     fewest_pieces(worst));
}

std::string explain_waves(Statement s, const Target& target, ValueOf value) {
  return fmt::format(
      "The {:.0f} blocks make {:.2f} waves on {} multiprocessors, which on average are idle for {:.0f}% of "
      "the time.",
      value(s.grid_size), value(s.waves), target.gpu.multiprocessors, 100 * (1 - value(s.wave_use)));
}

std::string explain_occupancy(Statement s, const Target& target, ValueOf value) {
  return fmt::format("The occupancy is {:.0f}%, limited by {}, so too few warps are ready while others wait.",
                     100 * value(s.occupancy), occupancy_limiter(s, target, value));
}

std::string explain_warps(Statement s, const Target& /*target*/, ValueOf value) {
  return fmt::format("A block of {:.0f} threads does not fill its last warp of {}.", value(s.block_size),
                     kWarpSize);
}

std::string explain_memory(Statement s, const Target& /*target*/, ValueOf value) {
  return fmt::format("The statement {} moves {} between L2 and memory.", s.label,
                     bytes_text(value(s.traffic[1])));
}

std::string explain_overhead(Statement s, const Target& /*target*/, ValueOf value) {
  return fmt::format("In {}, a thread works out indices and branches once for every {:.0f} statements.",
                     s.label, value(s.unrolled_extent * s.compiler_unroll));
}

}  // namespace

std::vector<Cause> causes() {
  return {{"Main memory", [](StatementProfile& s, const Target&) { s.traffic[1] = 0; }, explain_memory},
          {"Occupancy", [](StatementProfile& s, const Target&) { s.waiting = 0; }, explain_occupancy},
          {"Waves", [](StatementProfile& s, const Target&) { s.wave_use = 1; }, explain_waves},
          {"Partial warps", [](StatementProfile& s, const Target&) { s.warp_use = 1; }, explain_warps},
          {"Coalescing", remove_pieces<true>, explain_pieces<true>},
          {"Bank conflicts", remove_pieces<false>, explain_pieces<false>},
          {"Loads and stores", remove_accesses, explain_accesses},
          {"Loop overhead", [](StatementProfile& s, const Target&) { s.looping = 0; }, explain_overhead}};
}

}  // namespace runnel::gpu
