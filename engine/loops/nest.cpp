#include "engine/loops/nest.h"

#include <algorithm>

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

const Block* body_of(const Statement& statement) {
  if (const auto* loop = std::get_if<Loop>(&statement.node)) return &loop->body;
  if (const auto* peel = std::get_if<Peel>(&statement.node)) return &peel->body;
  const auto* branch = std::get_if<Branch>(&statement.node);
  return branch != nullptr ? &branch->then : nullptr;
}

void for_each_statement(const Block& block, const std::function<void(const Statement&)>& visit) {
  for (const Statement& statement : block) {
    visit(statement);
    if (const auto* loop = std::get_if<Loop>(&statement.node)) for_each_statement(loop->body, visit);
    if (const auto* peel = std::get_if<Peel>(&statement.node)) for_each_statement(peel->body, visit);
    if (const auto* branch = std::get_if<Branch>(&statement.node)) {
      for_each_statement(branch->then, visit);
      for_each_statement(branch->otherwise, visit);
    }
  }
}

std::set<std::string> buffers_used(const Block& block) {
  std::set<std::string> names;
  for_each_statement(block, [&](const Statement& statement) {
    if (const auto* fold = std::get_if<Fold>(&statement.node)) names.insert(fold->exchange);
    if (const auto* fetch = std::get_if<Prefetch>(&statement.node)) names.insert(fetch->buffer);
    const auto* store = std::get_if<Store>(&statement.node);
    if (store == nullptr) return;
    names.insert(store->target.tensor);
    for (const Access& access : loads_of(store->value)) names.insert(access.tensor);
  });
  return names;
}

Formula extent_of(const Block& block, LoopKind kind) {
  std::optional<Formula> extent;
  for_each_statement(block, [&](const Statement& statement) {
    const auto* loop = std::get_if<Loop>(&statement.node);
    if (!extent && loop != nullptr && loop->kind == kind) extent = loop->extent();
  });
  return extent.value_or(1);
}

}  // namespace runnel
