#include "engine/loops/print.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/formula/print.h"

namespace runnel {
namespace {

std::string line_of(const Loop& loop) {
  std::vector<std::string> ranges;
  ranges.reserve(loop.counters.size());
  for (const Counter& counter : loop.counters) {
    ranges.push_back(counter.var + " < " + to_string(counter.trips));
    if (!counter.unroll.is(1)) ranges.back() += " unroll " + to_string(counter.unroll);
  }
  return fmt::format("{} {}", loop_word(loop.kind), fmt::join(ranges, ", "));
}

std::string line_of(const Store& store) {
  const char* assignment = !store.reducer ? "=" : *store.reducer == Reducer::Sum ? "+=" : "max=";
  return fmt::format(
      "{} {} {}{}{}", to_string(store.target), assignment, to_string(store.value),
      store.matrices != Store::Matrices::None
          ? (store.matrices == Store::Matrices::ByRows ? ", four matrices" : ", four matrices, transposed")
      : store.width > 1 ? fmt::format(", {} at once", store.width)
                        : "",
      store.asynchronous             ? ", asynchronously"
      : store.instruction != nullptr ? ", by " + store.instruction->name
                                     : "");
}

std::string line_of(const Peel& peel) {
  return fmt::format("peel {} = {}", peel.symbol, to_string(peel.size));
}
std::string line_of(const Let& let) {
  std::vector<std::string> parts(let.bindings.size());
  for (size_t b = 0; b < parts.size(); ++b)
    parts[b] = let.bindings[b].symbol + " = " + to_string(let.bindings[b].value);
  return fmt::format("let {}", fmt::join(parts, ", "));
}

std::string line_of(const Branch& branch) {
  return "if " + (branch.alarm ? to_string(*branch.alarm) : to_string(branch.condition));
}
std::string line_of(const Barrier& barrier) {
  if (!barrier.groups_left) return "barrier";
  return barrier.groups_left == 0
             ? "barrier, after the copies"
             : fmt::format("barrier, after all but the last {} groups of copies", *barrier.groups_left);
}

std::string line_of(const EndCopies&) { return "end a group of copies"; }

std::string line_of(const Fold& fold) {
  return fmt::format("fold {} over the block by {}", to_string(fold.value),
                     fold.reducer == Reducer::Sum ? "sum" : "max");
}

std::string line_of(const Prefetch& fetch) {
  return fmt::format("prefetch {} of {} at {}", to_string(fetch.elements), fetch.buffer,
                     to_string(fetch.offset));
}

void print_section(const std::string& head, const Block& body, size_t depth, std::string& text) {
  text += std::string(2 * depth, ' ') + head + ":\n";
  for (const Statement& statement : body) {
    const std::vector<const Block*> inner = blocks_in(statement);
    if (inner.empty()) text += std::string(2 * depth + 2, ' ') + headline(statement) + "\n";
    if (!inner.empty()) print_section(headline(statement), *inner[0], depth + 1, text);
    if (inner.size() > 1 && !inner[1]->empty()) print_section("else", *inner[1], depth + 1, text);
  }
}

}  // namespace

const char* scope_name(Scope scope) {
  using enum Scope;
  static const std::map<Scope, const char*> names{
      {Input, "input"},   {Constant, "constant"}, {Output, "output"}, {Workspace, "workspace"},
      {Packed, "packed"}, {Local, "local"},       {Shared, "shared"}, {Register, "register"}};
  return names.at(scope);
}

const char* loop_word(LoopKind kind) {
  using enum LoopKind;
  static const std::map<LoopKind, const char*> words{
      {Serial, "for"},   {Unrolled, "unrolled"}, {Vector, "vector"},           {Parallel, "parallel"},
      {Block, "blocks"}, {Thread, "threads"},    {Cooperative, "cooperative"}, {Pipelined, "pipelined"},
      {Matrix, "matrix"}};
  return words.at(kind);
}

std::string headline(const Statement& statement) {
  return std::visit([](const auto& node) { return line_of(node); }, statement.node);
}

std::string to_string(const LoopNest& nest) {
  std::string text;
  for (const Buffer& buffer : nest.buffers) {
    std::vector<std::string> sizes;
    sizes.reserve(buffer.shape.size());
    for (const Formula& size : buffer.shape) sizes.push_back(to_string(size));
    text += fmt::format(
        "{} {}[{}]{}\n", scope_name(buffer.scope), buffer.name, fmt::join(sizes, ", "),
        (buffer.type == DataType::Float32 ? "" : fmt::format(" of {}", facts_of(buffer.type).name)) +
            (buffer.copies.is(1)   ? ""
             : buffer.copies.is(2) ? " twice"
                                   : fmt::format(", {} copies", to_string(buffer.copies))) +
            (buffer.swizzled ? ", swizzled" : ""));
  }
  for (const Region& region : nest.compute) print_section("\ncompute " + region.name, region.body, 0, text);
  for (const Region& region : nest.prepare) print_section("\nprepare " + region.name, region.body, 0, text);
  return text;
}

}  // namespace runnel
