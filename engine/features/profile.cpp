#include "engine/features/profile.h"

#include <algorithm>

#include "engine/features/device_model.h"
#include "engine/features/naming.h"

namespace runnel {
namespace {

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
    case ValueOp::Quotient:
    case ValueOp::Div: ++counts.divides; break;
    case ValueOp::Cast:
    case ValueOp::Round:
    case ValueOp::BitAnd:
    case ValueOp::BitOr:
    case ValueOp::BitXor:
    case ValueOp::ShiftLeft:
    case ValueOp::ShiftRight:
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

Formula bytes_in(const LoopNest& nest, const std::set<std::string>& names, Scope scope, const Namer& namer) {
  Formula total = 0;
  Formula overlay = 0;
  for (const std::string& name : names) {
    const Buffer& buffer = nest.buffer(name);
    if (buffer.scope != scope) continue;
    const Formula floats = scope == Scope::Shared ? buffer.aligned_size() : buffer.floats();
    (buffer.overlays ? overlay : total) +=
        namer.bytes({"room for {}", name}, floats * (buffer.copies * size_of(DataType::Float32)));
  }
  return overlay.is(0) ? total : max(total, overlay);
}

Formula global_bytes(const LoopNest& nest, Scope scope) {
  Formula total = 0;
  for (const Buffer& buffer : nest.buffers) {
    if (buffer.scope == scope) total += Namer().bytes({"size of {}", buffer.name}, buffer.bytes());
  }
  return total;
}

void profile_loops(const Site& site, StatementProfile& profile) {
  const size_t tile_depth = site.tile_depth();
  const Namer name(site);
  const Namer inner = tile_depth == 0 ? name : name.at(site.loops[tile_depth - 1]);
  const auto is_scalar = [](const SiteLoop& loop) {
    return loop.kind != LoopKind::Vector && loop.kind != LoopKind::Matrix;
  };
  const auto reduces = [](const SiteLoop& loop) { return loop.counter.reduces; };
  const auto every = [](const SiteLoop&) { return true; };

  profile.executions = name.count("executions", site.arrivals(site.loops.size()));
  profile.instructions = name.count("instructions", site.share * site.trips(is_scalar));
  profile.steps = inner.count("inner loop steps", site.arrivals(tile_depth) / site.share_in_tile);
  profile.loop_entries = inner.count(
      "inner loop starts", site.arrivals(tile_depth == 0 ? 0 : tile_depth - 1) / site.share_in_tile);
  for (const SiteLoop& loop : site.loops) profile.depth += less(1, name.extent(loop));
  profile.vector_extent = name.count("vector lanes", site.extent(of_kind(LoopKind::Vector)));
  profile.unrolled_extent = name.count("unrolled copies", site.extent(of_kind(LoopKind::Unrolled)));
  profile.inner_extent = tile_depth == 0 ? 1 : site.loops[tile_depth - 1].counter.mean_trips;
  profile.reduce_extent = name.count("terms of a sum", site.trips(reduces));
  const Formula in_whole_tiles = name.count("steps of whole tiles", site.extent(every));
  profile.tile_use = name.share("use of the tiles", site.trips(every) / in_whole_tiles);
}

/// Accumulators, and the operands that stay live across a row of them. The device adds its own.
void profile_registers(const LoopNest& nest, const Site& site, StatementProfile& profile) {
  const auto tile_loop = [](const SiteLoop& loop) {
    return loop.kind == LoopKind::Unrolled && !loop.counter.reduces;
  };
  const bool accumulates = profile.reduces && nest.buffer(site.store->target.tensor).scope == Scope::Register;
  const auto in_tile = [&](const Access& access) {
    return site.extent(
        [&](const SiteLoop& loop) { return tile_loop(loop) && access.mentions(loop.counter.var); });
  };
  const Namer name(site);
  profile.accumulators = accumulates ? name.count("independent sums", in_tile(site.store->target)) : 1;
  const int registers_each = size_of(nest.buffer(site.store->target.tensor).type) == 8 ? 2 : 1;
  profile.registers = profile.accumulators * registers_each;
  // A product of two sums holds both, and a second broadcast.
  if (const Value& term = site.store->value; accumulates && term.op() == ValueOp::Mul &&
                                             term[0].op() == ValueOp::Add && term[1].op() == ValueOp::Add)
    profile.registers += 3;
  for (const Access& access : loads_of(site.store->value)) {
    bool broadcast = false;
    bool reused = false;
    for (const SiteLoop& loop : site.loops) {
      broadcast |= loop.kind == LoopKind::Vector && !access.mentions(loop.counter.var);
      reused |= tile_loop(loop) && !access.mentions(loop.counter.var);
    }
    if (!accumulates || broadcast || !reused) continue;
    profile.registers += name.count({"registers for {}", access.tensor}, in_tile(access));
  }
}

void profile_instruction(const MatrixInstruction& instruction, StatementProfile& profile) {
  profile.operations = {.multiply_adds = 1, .matrix_slots = instruction.cost};
  // Squares take a vector for each row. An instruction that does not add has its products in one more.
  if (instruction.fragment == Fragment::Squares) profile.registers *= instruction.rows;
  if (instruction.extension.empty()) profile.registers += 1;
  profile.instruction = &instruction;
}

StatementProfile profile_site(const LoopNest& nest, const Site& site) {
  const Store& store = *site.store;
  StatementProfile profile;
  profile.label = store.label;
  profile.region = static_cast<size_t>(site.region - nest.compute.data());
  profile.reduces = store.reducer.has_value();
  const Value old = Value::load(store.target);
  count_operations(!store.reducer                   ? store.value
                   : *store.reducer == Reducer::Sum ? old + store.value
                                                    : max(old, store.value),
                   profile.operations);
  profile_loops(site, profile);
  profile_registers(nest, site, profile);
  if (store.instruction != nullptr) profile_instruction(*store.instruction, profile);
  const std::set<std::string> buffers = buffers_used(site.region->body);
  const Namer name(site);
  profile.shared_bytes = name.bytes("shared memory", bytes_in(nest, buffers, Scope::Shared, name));
  profile.local_bytes = name.bytes("scratch memory", bytes_in(nest, buffers, Scope::Local, name));
  return profile;
}

}  // namespace

NestProfile analyze(const LoopNest& nest, const Target& target, const DeviceModel& model,
                    bool cold_constants) {
  const std::vector<Site> sites = sites_of(nest);
  NestProfile profile;
  profile.regions = nest.compute.size();
  for (const Site& site : sites) profile.statements.push_back(profile_site(nest, site));
  model.profile_threads(nest, sites, target, profile.statements);
  profile_memory(nest, sites, target, model, cold_constants, profile.statements);
  profile.workspace_bytes = Namer().bytes("temporaries", global_bytes(nest, Scope::Workspace));
  profile.packed_bytes = Namer().bytes("packed constants", global_bytes(nest, Scope::Packed));
  return profile;
}

}  // namespace runnel
