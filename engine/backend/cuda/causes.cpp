// A cause's sentence says where it arises. The occupancy, the waves and the sectors are the launch's figures,
// and a kernel may have several launches, so no sentence gives its own.

#include <fmt/format.h>

#include "engine/backend/cuda/device_model.h"
#include "engine/support/text.h"

namespace runnel::gpu {
namespace {

using Statement = const StatementProfile&;
using ValueOf = const Cause::ValueOf&;

template <bool Global>
void remove_pieces(StatementProfile& s, const Target& /*target*/) {
  for (AccessProfile& access : s.accesses) {
    if (is_global(access.scope) != Global) continue;
    access.pieces = min(access.pieces, access.least_pieces);
    access.requests = min(access.requests, max(access.pieces / kSectorsInLine, 1));
  }
}

template <bool Global>
std::string explain_pieces(Statement s, const Target& /*target*/, ValueOf value) {
  const AccessProfile& worst = *std::ranges::max_element(s.accesses, {}, [&](const AccessProfile& access) {
    return is_global(access.scope) == Global ? value(access.pieces / access.least_pieces) : 0;
  });
  return fmt::format("In {}, a warp's access to {} takes more {} than adjacent elements would.", s.label,
                     worst.buffer, Global ? "sectors of memory" : "passes through the banks");
}

std::string explain_waves(Statement s, const Target& /*target*/, ValueOf /*value*/) {
  return fmt::format("The blocks of {} do not fill their last wave, which leaves multiprocessors idle.",
                     s.label);
}

std::string explain_occupancy(Statement s, const Target& /*target*/, ValueOf /*value*/) {
  return fmt::format("Too few warps are ready while others wait, most of all in {}.", s.label);
}

std::string explain_warps(Statement s, const Target& /*target*/, ValueOf /*value*/) {
  return fmt::format("A block of {} does not fill its last warp of {} threads.", s.label, kWarpSize);
}

std::string explain_memory(Statement s, const Target& /*target*/, ValueOf value) {
  return fmt::format("The statement {} moves {} between L2 and memory.", s.label,
                     bytes_text(value(memory_bytes(s))));
}

void remove_memory(StatementProfile& s, const Target& /*target*/) {
  for (AccessProfile& access : s.accesses) access.traffic.back() = 0;
}

std::string explain_l2(Statement s, const Target& /*target*/, ValueOf value) {
  double bytes = 0;
  for (const AccessProfile& access : s.accesses)
    bytes += is_global(access.scope) ? value(s.grid_size * access.item_bytes) : 0;
  return fmt::format("The statement {} moves {} between L2 and the blocks. Larger tiles would share more.",
                     s.label, bytes_text(bytes));
}

void remove_l2(StatementProfile& s, const Target& /*target*/) {
  for (AccessProfile& access : s.accesses) access.item_bytes = 0;
}

std::string explain_spills(Statement s, const Target& /*target*/, ValueOf value) {
  return fmt::format("A thread of {} is likely to need {:.0f} more registers than it can have.", s.label,
                     value(s.spilled_registers));
}

std::string explain_overhead(Statement s, const Target& /*target*/, ValueOf value) {
  const double unrolled = value(s.unrolled_extent * s.compiler_unroll);
  return fmt::format("In {}, a thread works out indices and branches once for every {}.", s.label,
                     unrolled < 1.5 ? "statement" : fmt::format("{:.0f} statements", unrolled));
}

}  // namespace

std::vector<Cause> causes() {
  return {{"Spills", [](StatementProfile& s, const Target&) { s.spilled_registers = 0; }, explain_spills},
          {"Main memory", remove_memory, explain_memory},
          {"L2 traffic", remove_l2, explain_l2},
          {"Occupancy", [](StatementProfile& s, const Target&) { s.waiting = 0; }, explain_occupancy},
          {"Waves", [](StatementProfile& s, const Target&) { s.wave_use = 1; }, explain_waves},
          {"Partial warps", [](StatementProfile& s, const Target&) { s.warp_use = 1; }, explain_warps},
          {"Coalescing", remove_pieces<true>, explain_pieces<true>},
          {"Bank conflicts", remove_pieces<false>, explain_pieces<false>},
          {"Loads and stores", remove_accesses, explain_accesses},
          {"Loop overhead", [](StatementProfile& s, const Target&) { s.looping = 0; }, explain_overhead}};
}

}  // namespace runnel::gpu
