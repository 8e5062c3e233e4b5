// On a GPU, a vector loop is a wish: that one thread fetch several elements to shared memory in one access.
// It is granted where the source is contiguous and provably aligned, and either all lanes or none are inside
// it.

#include "engine/formula/rewrite.h"
#include "engine/loops/passes/editing.h"
#include "engine/loops/passes/passes.h"
#include "engine/schedule/structure.h"

namespace runnel::passes {
namespace {

/// What takes the place of a vector loop.
Block vectorized(const LoopNest& nest, Loop loop, const Ranges& ranges) {
  loop.kind = LoopKind::Unrolled;
  const Counter lanes = loop.counters.front();
  const auto is_vector = [&](const Access& access) {
    return is_one_vector(access, nest.buffer(access.tensor).shape, lanes.var, lanes.extent.integer(), ranges);
  };
  auto* store = loop.body.size() == 1 ? std::get_if<Store>(&loop.body.front().node) : nullptr;
  if (store == nullptr || !is_plain_copy(nest, *store) || lanes.trips != lanes.extent ||
      lanes.extent.integer() * size_of(nest.buffer(store->target.tensor).type) > kGpuVectorBytes ||
      !is_vector(store->value.access()) || !is_vector(store->target))
    return {{loop}};

  const auto in_first_lane = [&](const Value& value) {
    return map_formulas(value, substitution({{lanes.var, 0}}));
  };
  return {{Store{store->label,
                 in_first_lane(Value::load(store->target)).access(),
                 in_first_lane(store->value),
                 {},
                 lanes.extent.integer(),
                 store->asynchronous}}};
}

}  // namespace

void vectorize_fetches(LoopNest& nest) {
  for (Region& region : nest.compute) {
    const Ranges ranges = ranges_in(region.body);
    for_each<Loop>(region.body, [&](Loop& outer) {
      const auto* inner = outer.body.size() == 1 ? std::get_if<Loop>(&outer.body.front().node) : nullptr;
      if (inner != nullptr && inner->kind == LoopKind::Vector) outer.body = vectorized(nest, *inner, ranges);
    });
    // An asynchronous copy has at least 4 bytes.
    for_each<Store>(region.body, [&](Store& store) {
      store.asynchronous &= store.width * size_of(nest.buffer(store.target.tensor).type) >= 4;
    });
  }
}

}  // namespace runnel::passes
