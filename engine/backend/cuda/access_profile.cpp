// What one access of a warp costs: the sectors of global memory, or the passes through the banks of shared
// memory. A warp covers the innermost 32 iterations of the loops that are spread over threads.

#include "engine/backend/cuda/device_model.h"
#include "engine/backend/cuda/matrix_form.h"
#include "engine/features/naming.h"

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
    if (counter.reduces && is_global(buffer.scope)) continue;
    const Namer name = Namer(site).at(site.loops[loop]);
    const Formula of_loop = common_factor(name.extent(site.loops[loop]), widest);
    const Formula of_rows = common_factor(buffer.shape.back(), widest);
    return min(name.count({"alignment of {}", counter.var}, of_loop),
               name.count({"alignment of {}'s rows", buffer.name}, of_rows));
  }
  return 1;
}

/// Blocks start in order, so those that run together are the innermost iterations of the loops over blocks.
Formula sharers_of(const Site& site, const Footprint& footprint, const GpuFacts& gpu) {
  Formula sharers = 1, inside = 1;
  for (size_t loop = site.loops.size(); loop-- > 0;) {
    const auto& [counter, kind] = site.loops[loop];
    if (kind != LoopKind::Block) continue;
    const Namer name = Namer(site).at(site.loops[loop]);
    const Formula extent = name.extent(site.loops[loop]);
    if (!footprint.depends_on(loop))
      sharers *= name.count({"blocks at once along {}", counter.var},
                            min(extent, max(2 * gpu.multiprocessors / inside, 1)));
    inside *= extent;
  }
  return Namer(site).count({"blocks that share {}", footprint.buffer().name}, sharers);
}

/// The threads along one loop that are served together, and the bytes between their addresses.
struct Lanes {
  Formula count, stride;
  const SiteLoop* loop;
};

/// Among `together` adjacent threads, for each loop that moves the access.
std::vector<Lanes> lanes_of(const Site& site, const Footprint& footprint, const Formula& together) {
  std::vector<Lanes> all;
  Formula inside = 1;
  for (size_t loop = site.loops.size(); loop-- > 0;) {
    const auto& [counter, kind] = site.loops[loop];
    if (kind != LoopKind::Thread && kind != LoopKind::Cooperative) continue;
    const Namer name = Namer(site).at(site.loops[loop]);
    const Formula extent = name.extent(site.loops[loop]);
    if (footprint.depends_on(loop)) {
      const std::string& buffer = footprint.buffer().name;
      const Formula count = min(extent, max(together / inside, 1));
      const Formula stride = footprint.first_stride(loop) * footprint.element_bytes();
      all.push_back({name.count({"lanes on {} along {}", buffer, counter.var}, count),
                     name.bytes({"stride of {} along {}", buffer, counter.var}, stride), &site.loops[loop]});
    }
    inside *= extent;
  }
  return all;
}

void count_sectors(const Site& site, const Footprint& footprint, AccessProfile& profile) {
  const std::vector<Lanes> lanes = lanes_of(site, footprint, kWarpSize);
  Formula bytes = profile.width * footprint.element_bytes();
  for (const Lanes& along : lanes) bytes *= along.count;
  const Namer name(site);
  bytes = name.bytes({"bytes of {} per warp", profile.buffer}, bytes);
  const auto touched = [&](const char* word, int unit) {
    Formula units = 1;
    for (const auto& [count, stride, loop] : lanes) {
      units *= name.at(*loop).count({"{} of {} along {}", word, profile.buffer, loop->counter.var},
                                    max(count * min(stride, unit) / unit, 1));
    }
    return name.count({"{} of {} per warp", word, profile.buffer}, max(units, bytes / unit));
  };
  profile.least_pieces = max(bytes / kSectorBytes, 1);
  profile.pieces = touched("sectors", kSectorBytes);
  profile.requests = touched("lines", kSectorBytes * kSectorsInLine);
}

// A pass moves 128 bytes, so a wide access serves a half or a quarter of the warp at a time. Two of those go
// together if their threads share addresses.
void count_passes(const Site& site, const Footprint& footprint, AccessProfile& profile) {
  const Namer name(site);
  const std::string& buffer = profile.buffer;
  const Formula words = name.count({"words of {} per thread", buffer},
                                   max(profile.width * footprint.element_bytes() / kBankBytes, 1));
  Formula addresses = 1, conflicts = 1;
  for (const auto& [count, stride, loop] : lanes_of(site, footprint, kWarpSize / words)) {
    addresses *= count;
    if (footprint.buffer().swizzled) continue;
    const Namer along = name.at(*loop);
    const Formula in_words =
        along.count({"word stride of {} along {}", buffer, loop->counter.var}, ceil_div(stride, kBankBytes));
    const Formula bank_step =
        along.count({"bank step of {} along {}", buffer, loop->counter.var}, common_factor(in_words, kBanks));
    conflicts *= along.ratio({"bank conflicts of {} along {}", buffer, loop->counter.var},
                             max(count * bank_step / kBanks, 1));
  }
  profile.least_pieces = name.count({"least bank passes of {}", buffer},
                                    max(words * max(addresses * words / kWarpSize, 0.5), 1));
  profile.pieces = name.count({"bank passes of {}", buffer}, profile.least_pieces * conflicts);
}

}  // namespace

void profile_access(const Site& site, const Footprint& footprint, const Target& target, bool stores,
                    AccessProfile& profile) {
  if (site.store->instruction != nullptr) {
    profile.pieces = profile.least_pieces = 4;  // One for each matrix.
    return;
  }
  profile.width =
      Namer(site).count({"access width of {}", profile.buffer}, width_of(site, footprint, stores));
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
