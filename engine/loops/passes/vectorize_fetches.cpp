// On a GPU, a vector loop is a wish: that one thread fetch several floats to shared memory in one access. It
// is granted where the source is contiguous and provably aligned, and either all lanes or none are inside it.
#include "engine/formula/rewrite.h"
#include "engine/loops/passes/passes.h"

namespace runnel::passes {
namespace {

/// Whether `position` is the lane's number plus a multiple of the vector's width.
bool is_aligned(const Formula& position, const Counter& lanes) {
  std::optional<LinearForm> form = linear_form(position, symbols_of(position));
  if (!form || !form->coefficients[lanes.var].is(1)) return false;
  form->coefficients[lanes.var] = form->offset;
  return std::ranges::all_of(form->coefficients,
                             [&](const auto& term) { return mod(term.second, lanes.extent).is(0); });
}

bool loads_as_one(const LoopNest& nest, const Access& source, const Counter& lanes) {
  for (size_t d = 0; d < source.indices.size(); ++d) {
    if (!source.is_checked(d) || !mentions(source.indices[d], lanes.var)) continue;
    if (!is_aligned(source.indices[d], lanes) ||
        !mod(nest.buffer(source.tensor).shape[d], lanes.extent).is(0))
      return false;
  }
  return lanes.trips == lanes.extent && is_aligned(nest.offset_of(source), lanes);
}

/// What takes the place of a vector loop.
Block vectorized(LoopNest& nest, Loop loop) {
  loop.kind = LoopKind::Unrolled;
  const Counter lanes = loop.counters.front();
  auto* store = loop.body.size() == 1 ? std::get_if<Store>(&loop.body.front().node) : nullptr;
  if (store == nullptr || store->value.op() != ValueOp::Load || !copies_floats(nest, *store) ||
      !loads_as_one(nest, store->value.access(), lanes))
    return {{loop}};
  const auto in_first_lane = [&](const Value& value) {
    return map_formulas(value, substitution({{lanes.var, 0}}));
  };
  Store whole{store->label,
              in_first_lane(Value::load(store->target)).access(),
              in_first_lane(store->value),
              {},
              lanes.extent.integer(),
              store->asynchronous};
  if (is_aligned(nest.offset_of(store->target), lanes)) return {{whole}};
  if (store->asynchronous) return {{loop}};
  // A padded row has put the target out of line, so the floats pass through registers.
  const std::string name = nest.unused_name(store->target.tensor + "_loaded");
  nest.buffers.push_back(
      {.name = name, .shape = {lanes.extent}, .scope = Scope::Register, .takes_vectors = true});
  whole.label = name + ".write";
  whole.target = {name, {0}};
  store->value = load(name, {lanes.symbol()});
  return {{whole}, {loop}};
}

}  // namespace

void vectorize_fetches(LoopNest& nest) {
  for (Region& region : nest.compute) {
    for_each<Loop>(region.body, [&](Loop& outer) {
      const auto* inner = outer.body.size() == 1 ? std::get_if<Loop>(&outer.body.front().node) : nullptr;
      if (inner != nullptr && inner->kind == LoopKind::Vector) outer.body = vectorized(nest, *inner);
    });
  }
}

}  // namespace runnel::passes
