#include "engine/loops/print.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "engine/formula/print.h"

namespace runnel {
namespace {

constexpr std::array kScopeNames{"input",  "constant", "output", "workspace",
                                 "packed", "local",    "shared", "register"};
constexpr std::array kLoopWords{"for",    "unrolled", "vector",      "parallel",
                                "blocks", "threads",  "cooperative", "pipelined"};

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
  return fmt::format("{} {} {}", to_string(store.target), assignment, to_string(store.value));
}

std::string line_of(const Peel& peel) {
  return fmt::format("peel {} = {}", peel.symbol, to_string(peel.size));
}
std::string line_of(const Branch& branch) { return "if " + to_string(branch.condition); }
std::string line_of(const Barrier&) { return "barrier"; }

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
    if (const Block* inner = body_of(statement)) {
      print_section(headline(statement), *inner, depth + 1, text);
    } else {
      text += std::string(2 * depth + 2, ' ') + headline(statement) + "\n";
    }
    const auto* branch = std::get_if<Branch>(&statement.node);
    if (branch != nullptr && !branch->otherwise.empty())
      print_section("else", branch->otherwise, depth + 1, text);
  }
}

}  // namespace

const char* scope_name(Scope scope) { return kScopeNames.at(static_cast<size_t>(scope)); }
const char* loop_word(LoopKind kind) { return kLoopWords.at(static_cast<size_t>(kind)); }

std::string headline(const Statement& statement) {
  return std::visit([](const auto& node) { return line_of(node); }, statement.node);
}

std::string to_string(const LoopNest& nest) {
  std::string text;
  for (const Buffer& buffer : nest.buffers) {
    std::vector<std::string> sizes;
    sizes.reserve(buffer.shape.size());
    for (const Formula& size : buffer.shape) sizes.push_back(to_string(size));
    text += fmt::format("{} {}[{}]{}\n", scope_name(buffer.scope), buffer.name, fmt::join(sizes, ", "),
                        buffer.copies > 1      ? " twice"
                        : buffer.holds_doubles ? " of float64"
                                               : "");
  }
  for (const Region& region : nest.run) print_section("\ncompute " + region.name, region.body, 0, text);
  for (const Region& region : nest.prepare) print_section("\nprepare " + region.name, region.body, 0, text);
  return text;
}

}  // namespace runnel
