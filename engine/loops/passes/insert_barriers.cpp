#include "engine/loops/passes/passes.h"

namespace runnel::passes {
namespace {

/// A statement that reads shared data waits for all threads, unless they have waited since those were
/// written.
void synchronize(const LoopNest& nest, Block& block, bool repeats) {
  std::set<std::string> unpublished;
  bool has_waited = false;
  for (auto at = block.begin(); at != block.end(); ++at) {
    const auto* loop = std::get_if<Loop>(&at->node);
    for (Block* inner : blocks_in(*at))
      synchronize(nest, *inner, loop != nullptr && loop->kind != LoopKind::Thread);
    std::set<std::string> written;
    bool must_wait = false;
    const std::span statement(at, 1);
    for_each<Store>(statement, [&](const Store& store) {
      if (nest.buffer(store.target.tensor).scope == Scope::Shared) written.insert(store.target.tensor);
      for (const Access& read : loads_of(store.value)) must_wait |= unpublished.contains(read.tensor);
    });
    if (must_wait) {
      at = block.insert(at, {Barrier{}}) + 1;
      unpublished.clear();
    }
    has_waited |= must_wait;
    unpublished.merge(written);
  }
  // The next iteration must not overwrite what a slower thread still reads.
  if (has_waited && repeats) block.push_back({Barrier{}});
}

}  // namespace

void insert_barriers(LoopNest& nest) {
  if (std::ranges::count(nest.buffers, Scope::Shared, &Buffer::scope) == 0) return;
  for (Region* region : nest.regions()) synchronize(nest, region->body, false);
}

}  // namespace runnel::passes
