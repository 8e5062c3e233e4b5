#include "engine/loops/nest.h"

#include "engine/support/error.h"

namespace runnel {

Formula Loop::extent() const {
  Formula total = 1;
  for (const Counter& counter : counters) total *= counter.extent;
  return total;
}

const Buffer& LoopNest::buffer(const std::string& name) const {
  const auto found = std::ranges::find(buffers, name, &Buffer::name);
  if (found == buffers.end()) internal_error("no buffer named " + name);
  return *found;
}

Formula LoopNest::offset_of(const Access& access) const {
  const std::span<const Formula> shape = buffer(access.tensor).shape;
  Formula offset = 0;
  for (size_t d = 0; d < shape.size(); ++d) offset += access.indices[d] * product(shape.subspan(d + 1));
  return offset;
}

TypedValue LoopNest::typed_value(const Store& store) const {
  return with_types(store.value, buffer(store.target.tensor).type,
                    [&](const Value& load) { return buffer(load.access().tensor).type; });
}

std::vector<Region*> LoopNest::regions() {
  std::vector<Region*> all;
  for (std::vector<Region>* list : {&prepare, &compute}) {
    for (Region& region : *list) all.push_back(&region);
  }
  return all;
}

std::vector<const Region*> LoopNest::regions() const {
  const std::vector<Region*> all = const_cast<LoopNest&>(*this).regions();
  return {all.begin(), all.end()};
}

std::string LoopNest::unused_name(std::string wanted) const {
  while (std::ranges::find(buffers, wanted, &Buffer::name) != buffers.end()) wanted += "_";
  return wanted;
}

std::vector<Block*> blocks_in(Statement& statement) {
  if (auto* loop = std::get_if<Loop>(&statement.node)) return {&loop->body};
  if (auto* peel = std::get_if<Peel>(&statement.node)) return {&peel->body};
  if (auto* let = std::get_if<Let>(&statement.node)) return {&let->body};
  if (auto* branch = std::get_if<Branch>(&statement.node)) return {&branch->then, &branch->otherwise};
  return {};
}

std::vector<const Block*> blocks_in(const Statement& statement) {
  const std::vector<Block*> blocks = blocks_in(const_cast<Statement&>(statement));
  return {blocks.begin(), blocks.end()};
}

std::set<std::string> buffers_used(const Block& block) {
  std::set<std::string> names;
  for_each<Fold>(block, [&](const Fold& fold) { names.insert(fold.exchange); });
  for_each<Prefetch>(block, [&](const Prefetch& fetch) { names.insert(fetch.buffer); });
  for_each<Store>(block, [&](const Store& store) {
    names.insert(store.target.tensor);
    for (const Access& access : loads_of(store.value)) names.insert(access.tensor);
  });
  return names;
}

std::set<const MatrixInstruction*> instructions_in(const Block& block) {
  std::set<const MatrixInstruction*> found;
  for_each<Store>(block, [&](const Store& store) { found.insert(store.instruction); });
  found.erase(nullptr);
  return found;
}

Formula team_size(const Block& block) {
  Formula threads = extent_of(block, LoopKind::Thread);
  for_each<Loop>(block, [&](const Loop& loop) {
    if (loop.counters.back().var == kTeamLoop) threads = loop.counters.back().extent;
  });
  return threads;
}

Formula extent_of(const Block& block, LoopKind kind) {
  std::optional<Formula> extent;
  for_each<Loop>(block, [&](const Loop& loop) {
    if (!extent && loop.kind == kind) extent = loop.extent();
  });
  return extent.value_or(1);
}

}  // namespace runnel
