// What one access of a warp costs: the sectors of global memory, or the passes through the banks of shared
// memory. A warp covers the innermost 32 iterations of the loops that are spread over threads.

#include "engine/backend/cuda/device_model.h"
#include "engine/backend/cuda/matrix_form.h"

namespace runnel::gpu {
namespace {

constexpr int kBanks = 32;
constexpr int kBankBytes = 4;

/// The greatest common divisor of a number and a power of two.
Formula common_factor(const Formula& number, int64_t power) {
  Formula factor = 1;
  for (; power > 1; power /= 2) factor *= equal(mod(number, power), 0) + 1;
  return factor;
}

/// The adjacent elements that one instruction of a thread moves.
Formula width_of(const Site& site, const Footprint& footprint, bool stores) {
  const bool is_staging =
      site.cooperative && !stores && !site.store->reducer && site.store->value.op() == ValueOp::Load;
  const Buffer& buffer = footprint.buffer();
  const int64_t widest = run_of(buffer.type);
  for (size_t loop = 0; loop < site.loops.size(); ++loop) {
    const auto& [counter, kind] = site.loops[loop];
    if (!site.loops[loop].in_registers() || !counter.stride.is(1) || !footprint.depends_on(loop) ||
        !footprint.first_stride(loop).is(1))
      continue;
    if (kind == LoopKind::Vector) return min(counter.extent, widest);
    if (is_staging && is_global(buffer.scope)) return 1;
    if (counter.extent.is_constant()) return min(counter.extent, widest);
    // The compiler joins a run only where it can see that it is aligned.
    if (!counter.reduces || !is_global(buffer.scope))
      return min(common_factor(counter.extent, widest), common_factor(buffer.shape.back(), widest));
  }
  return 1;
}

/// Blocks start in order, so those that run together are the innermost iterations of the loops over blocks.
Formula sharers_of(const Site& site, const Footprint& footprint, const GpuFacts& gpu) {
  Formula sharers = 1, inside = 1;
  for (size_t loop = site.loops.size(); loop-- > 0;) {
    const auto& [counter, kind] = site.loops[loop];
    if (kind != LoopKind::Block) continue;
    if (!footprint.depends_on(loop)) sharers *= min(counter.extent, max(2 * gpu.multiprocessors / inside, 1));
    inside *= counter.extent;
  }
  return sharers;
}

/// The threads along one loop that are served together, and the bytes between their addresses.
struct Lanes {
  Formula count, stride;
};

/// Among `together` adjacent threads, for each loop that moves the access.
std::vector<Lanes> lanes_of(const Site& site, const Footprint& footprint, const Formula& together) {
  std::vector<Lanes> all;
  Formula inside = 1;
  for (size_t loop = site.loops.size(); loop-- > 0;) {
    const auto& [counter, kind] = site.loops[loop];
    if (kind != LoopKind::Thread && kind != LoopKind::Cooperative) continue;
    if (footprint.depends_on(loop)) {
      all.push_back({min(counter.extent, max(together / inside, 1)),
                     footprint.first_stride(loop) * footprint.element_bytes()});
    }
    inside *= counter.extent;
  }
  return all;
}

void count_sectors(const Site& site, const Footprint& footprint, AccessProfile& profile) {
  const std::vector<Lanes> lanes = lanes_of(site, footprint, kWarpSize);
  Formula bytes = profile.width * footprint.element_bytes();
  for (const Lanes& along : lanes) bytes *= along.count;
  const auto touched = [&](int unit) {
    Formula units = 1;
    for (const auto& [count, stride] : lanes) units *= max(count * min(stride, unit) / unit, 1);
    return max(units, bytes / unit);
  };
  profile.least_pieces = max(bytes / kSectorBytes, 1);
  profile.pieces = touched(kSectorBytes);
  profile.requests = touched(kSectorBytes * kSectorsInLine);
}

// A pass moves 128 bytes, so a wide access serves a half or a quarter of the warp at a time. Two of those go
// together if their threads share addresses.
void count_passes(const Site& site, const Footprint& footprint, AccessProfile& profile) {
  const Formula words = max(profile.width * footprint.element_bytes() / kBankBytes, 1);
  Formula addresses = 1, conflicts = 1;
  for (const auto& [count, stride] : lanes_of(site, footprint, kWarpSize / words)) {
    addresses *= count;
    if (!footprint.buffer().swizzled)
      conflicts *= max(count * common_factor(ceil_div(stride, kBankBytes), kBanks) / kBanks, 1);
  }
  profile.least_pieces = max(words * max(addresses * words / kWarpSize, 0.5), 1);
  profile.pieces = profile.least_pieces * conflicts;
}

}  // namespace

void profile_access(const Site& site, const Footprint& footprint, const Target& target, bool stores,
                    AccessProfile& profile) {
  if (site.store->instruction != nullptr) {
    profile.pieces = profile.least_pieces = 4;  // One for each matrix.
    return;
  }
  profile.width = width_of(site, footprint, stores);
  for (size_t loop = 0; loop < site.loops.size(); ++loop) {
    const auto& [counter, kind] = site.loops[loop];
    if (kind == LoopKind::Vector && footprint.depends_on(loop)) profile.instructions *= counter.extent;
  }
  profile.instructions = profile.instructions / profile.width;
  if (!is_global(profile.scope)) return count_passes(site, footprint, profile);
  count_sectors(site, footprint, profile);
  profile.sharers = sharers_of(site, footprint, target.gpu);
}

}  // namespace runnel::gpu
