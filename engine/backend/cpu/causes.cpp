#include <fmt/format.h>

#include "engine/backend/cpu/rules.h"
#include "engine/support/text.h"

namespace runnel::cpu {
namespace {

using Statement = const StatementProfile&;
using ValueOf = const Cause::ValueOf&;

std::string explain_imbalance(Statement s, const Target& target, ValueOf value) {
  const double items = value(s.parallel_extent);
  return fmt::format("In {}, the {} threads share {:.0f} work item{}, so some wait while the others finish.",
                     s.label, target.cpu.threads, items, items == 1 ? "" : "s");
}

template <size_t Level>
void remove_traffic(StatementProfile& s, const Target& /*target*/) {
  s.traffic[Level] = 0;
}

template <size_t Level>
std::string explain_traffic(Statement s, const Target& target, ValueOf value) {
  const AccessProfile& worst = *std::ranges::max_element(
      s.accesses, {}, [&](const AccessProfile& access) { return value(access.traffic[Level]); });
  const double fetches = value(worst.traffic[Level]) / std::max(value(worst.distinct_bytes), 1.0);
  return fmt::format("{} miss the {} cache, most of them of {}, which is fetched {}.",
                     bytes_text(value(s.traffic[Level])), target.caches()[Level].name, worst.buffer,
                     fetches < 1.5 ? "only once" : fmt::format("{:.0f} times over", fetches));
}

void remove_overhead(StatementProfile& s, const Target& /*target*/) {
  s.steps = s.loop_entries = s.parallel_extent = 0;
}

std::string explain_overhead(Statement s, const Target& /*target*/, ValueOf value) {
  return fmt::format(
      "The innermost loop of {} has {:.3g} steps, unrolled {:.0f}-fold, and starts {:.0f} times in {:.0f} "
      "work items.",
      s.label, value(s.inner_extent), value(s.unrolled_extent), value(s.loop_entries),
      value(s.parallel_extent));
}

std::string explain_chains(Statement s, const Target& target, ValueOf value) {
  return fmt::format(
      "Each term of a sum waits for the one before. It takes about {} independent sums to keep the core "
      "busy, and there are {:.0f}.",
      4 * target.cpu.vector_pipes, value(s.accumulators));
}

void remove_empty_lanes(StatementProfile& s, const Target& /*target*/) { s.instructions *= s.lane_use; }

std::string explain_lanes(Statement s, const Target& target, ValueOf value) {
  return fmt::format("On average only {:.1f} of a vector's {} lanes do useful work.",
                     value(s.lane_use) * target.isa().lanes, target.isa().lanes);
}

}  // namespace

std::vector<Cause> causes() {
  return {
      {"Idle threads", [](StatementProfile& s, const Target&) { s.parallel_balance = 1; }, explain_imbalance},
      {"Main memory", remove_traffic<2>, explain_traffic<2>},
      {"L3 cache", remove_traffic<1>, explain_traffic<1>},
      {"L2 cache", remove_traffic<0>, explain_traffic<0>},
      {"Loop overhead", remove_overhead, explain_overhead},
      {"Waiting for sums", [](StatementProfile& s, const Target&) { s.reduces = false; }, explain_chains},
      {"L1 loads and stores", remove_accesses, explain_accesses},
      {"Empty lanes", remove_empty_lanes, explain_lanes}};
}

}  // namespace runnel::cpu
