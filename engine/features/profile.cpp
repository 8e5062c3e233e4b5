#include "engine/features/profile.h"

#include <algorithm>

#include "engine/features/memory.h"

namespace runnel {
namespace {

/// Registers of a GPU thread that hold addresses and counters.
constexpr int kGpuFixedRegisters = 24;
/// What the driver adds to the shared memory of each block.
constexpr int kReservedSharedBytes = 1024;

// What reads no memory is hoisted or folded, and a choice by an index is made before either side is computed.
void count_operations(const Value& value, OperationCounts& counts) {
  if (loads_of(value).empty()) return;
  if (value.op() == ValueOp::Select && loads_of(value[0]).empty()) {
    std::array sides{counts, counts};
    for (size_t side = 0; side < sides.size(); ++side) count_operations(value[side + 1], sides[side]);
    counts = std::ranges::max(sides, {}, &OperationCounts::issue_slots);
    return;
  }
  for (const Value& operand : value.operands()) count_operations(operand, counts);
  switch (value.op()) {
    case ValueOp::Add:
    case ValueOp::Sub:
      if (counts.multiplies > 0 && (value[0].op() == ValueOp::Mul || value[1].op() == ValueOp::Mul)) {
        --counts.multiplies;
        ++counts.multiply_adds;
      } else {
        ++counts.adds;
      }
      break;
    case ValueOp::Mul: ++counts.multiplies; break;
    case ValueOp::Div: ++counts.divides; break;
    case ValueOp::Max:
    case ValueOp::Min:
    case ValueOp::Less:
    case ValueOp::Equal:
    case ValueOp::Select:
    case ValueOp::Abs:
    case ValueOp::Floor: ++counts.compares; break;
    default: counts.functions += value.operands().empty() ? 0 : 1;
  }
}

Formula bytes_in(const LoopNest& nest, const std::set<std::string>& names, Scope scope) {
  Formula total = 0;
  Formula overlay = 0;
  for (const std::string& name : names) {
    const Buffer& buffer = nest.buffer(name);
    if (buffer.scope == scope) {
      (buffer.overlays ? overlay : total) +=
          (scope == Scope::Shared ? buffer.aligned_size() : buffer.floats()) * (buffer.copies * kFloatBytes);
    }
  }
  return overlay.is(0) ? total : max(total, overlay);
}

void profile_loops(const Site& site, StatementProfile& profile) {
  const size_t tile_depth = site.depth_after([](const SiteLoop& loop) { return !loop.in_registers(); });
  profile.executions = site.arrivals(site.loops.size());
  profile.instructions =
      site.share * site.trips([](const SiteLoop& loop) { return loop.kind != LoopKind::Vector; });
  profile.steps = site.arrivals(tile_depth) / site.share_in_tile;
  profile.loop_entries = site.arrivals(tile_depth == 0 ? 0 : tile_depth - 1) / site.share_in_tile;
  for (const SiteLoop& loop : site.loops) profile.depth += less(1, loop.counter.extent);
  profile.vector_extent = site.extent(of_kind(LoopKind::Vector));
  profile.unrolled_extent = site.extent(of_kind(LoopKind::Unrolled));
  profile.inner_extent = tile_depth == 0 ? 1 : site.loops[tile_depth - 1].counter.mean_trips;
  profile.reduce_extent = site.trips([](const SiteLoop& loop) { return loop.counter.reduces; });
  const auto every = [](const SiteLoop&) { return true; };
  profile.tile_use = site.trips(every) / site.extent(every);
}

/// Accumulators, the operands that stay live across a row of them, and one for the operand in passing.
void profile_registers(const LoopNest& nest, const Site& site, bool gpu, StatementProfile& profile) {
  const auto tile_loop = [](const SiteLoop& loop) {
    return loop.kind == LoopKind::Unrolled && !loop.counter.reduces;
  };
  const bool accumulates = profile.reduces && nest.buffer(site.store->target.tensor).scope == Scope::Register;
  profile.accumulators = accumulates ? site.extent([&](const SiteLoop& loop) {
    return tile_loop(loop) && site.store->target.mentions(loop.counter.var);
  })
                                     : 1;
  const int registers_each = nest.buffer(site.store->target.tensor).holds_doubles ? 2 : 1;
  profile.registers = profile.accumulators * registers_each + (gpu ? kGpuFixedRegisters : 1);
  for (const Access& access : loads_of(site.store->value)) {
    bool broadcast = false;
    bool reused = false;
    for (const SiteLoop& loop : site.loops) {
      broadcast |= loop.kind == LoopKind::Vector && !access.mentions(loop.counter.var);
      reused |= tile_loop(loop) && !access.mentions(loop.counter.var);
    }
    if (!accumulates || broadcast || !reused) continue;
    profile.registers += site.extent(
        [&](const SiteLoop& loop) { return tile_loop(loop) && access.mentions(loop.counter.var); });
  }
}

/// The busiest thread runs its share of whole tiles, or, if tails even things out, at most one tile extra.
void profile_threads(const Site& site, const Target& target, StatementProfile& profile) {
  const int threads = target.cpu.threads;
  Formula tile_share = 1;
  for (const SiteLoop& loop : site.loops) {
    if (loop.kind == LoopKind::Parallel) tile_share *= min(loop.counter.stride / loop.counter.length, 1);
  }
  profile.parallel_extent = site.extent(of_kind(LoopKind::Parallel));
  const Formula even = 1.0 / threads;
  const Formula busiest =
      min(ceil_div(profile.parallel_extent, threads) * tile_share, even + tile_share * (1 - even));
  profile.parallel_balance = even / busiest;
  profile.lane_use = site.trips(of_kind(LoopKind::Vector)) / target.isa().lanes;
}

void profile_launch(const Site& site, const GpuFacts& gpu, const Formula& registers,
                    StatementProfile& profile) {
  profile.grid_size = extent_of(site.region->body, LoopKind::Block);
  profile.block_size = extent_of(site.region->body, LoopKind::Thread);
  const Formula padded_threads = ceil_div(profile.block_size, kWarpSize) * kWarpSize;
  Formula resident =
      min(floor_div(gpu.threads_per_multiprocessor, padded_threads), gpu.blocks_per_multiprocessor);
  resident = min(resident, floor_div(gpu.registers_per_multiprocessor, padded_threads * registers));
  if (!profile.shared_bytes.is(0)) {
    resident = min(resident, floor_div(gpu.shared_bytes_per_multiprocessor,
                                       profile.shared_bytes + kReservedSharedBytes));
  }
  resident = max(resident, 1);
  const Formula blocks_each = ceil_div(profile.grid_size, gpu.multiprocessors);
  profile.compiler_unroll = 1;
  for (const SiteLoop& loop : site.loops) {
    profile.compiler_unroll *= loop.counter.unroll;
    profile.pipelined |= loop.kind == LoopKind::Pipelined;
  }
  // A thread makes a whole trip of a cooperative loop even if few others join it.
  const size_t outside = site.depth_after(
      [](const SiteLoop& loop) { return !loop.in_registers() && loop.kind != LoopKind::Cooperative; });
  const Formula dealt = site.extent(of_kind(LoopKind::Cooperative));
  if (site.cooperative) profile.cooperative_passes = site.arrivals(outside) / profile.grid_size;
  profile.thread_instructions =
      site.cooperative
          ? profile.cooperative_passes * ceil_div(dealt, profile.block_size) * profile.unrolled_extent
          : profile.instructions / (profile.grid_size * profile.block_size);
  profile.warp_use = profile.block_size / padded_threads;
  profile.occupancy = min(resident, blocks_each) * padded_threads / gpu.threads_per_multiprocessor;
  profile.waves = profile.grid_size / (resident * gpu.multiprocessors);
  profile.wave_use = profile.grid_size / (blocks_each * gpu.multiprocessors);
}

StatementProfile profile_site(const LoopNest& nest, const Site& site, const Target& target) {
  const Store& store = *site.store;
  StatementProfile profile;
  profile.label = store.label;
  profile.reduces = store.reducer.has_value();
  const Value old = Value::load(store.target);
  count_operations(!store.reducer                   ? store.value
                   : *store.reducer == Reducer::Sum ? old + store.value
                                                    : max(old, store.value),
                   profile.operations);
  profile_loops(site, profile);
  profile_registers(nest, site, target.is_gpu(), profile);
  const std::set<std::string> buffers = buffers_used(site.region->body);
  profile.shared_bytes = bytes_in(nest, buffers, Scope::Shared);
  profile.local_bytes = bytes_in(nest, buffers, Scope::Local);
  if (!target.is_gpu()) profile_threads(site, target, profile);
  return profile;
}

}  // namespace

NestProfile analyze(const LoopNest& nest, const Target& target, bool cold_constants) {
  const std::vector<Site> sites = sites_of(nest);
  NestProfile profile;
  profile.regions = nest.run.size();
  std::map<const Region*, Formula> region_registers;
  for (const Site& site : sites) {
    const StatementProfile& statement = profile.statements.emplace_back(profile_site(nest, site, target));
    if ((statement.reduces && !site.cooperative) || !region_registers.contains(site.region)) {
      region_registers[site.region] = statement.registers;
    }
  }
  for (size_t s = 0; target.is_gpu() && s < sites.size(); ++s) {
    profile_launch(sites[s], target.gpu, region_registers.at(sites[s].region), profile.statements[s]);
  }
  profile_memory(nest, sites, target, cold_constants, profile.statements);
  for (const Buffer& buffer : nest.buffers) {
    if (buffer.scope == Scope::Workspace) profile.workspace_bytes += buffer.size() * kFloatBytes;
    if (buffer.scope == Scope::Packed) profile.packed_bytes += buffer.size() * kFloatBytes;
  }
  return profile;
}

}  // namespace runnel
