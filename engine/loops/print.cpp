#include "engine/loops/print.h"

#include <fmt/format.h>

#include <array>

#include "engine/formula/print.h"

namespace runnel {
namespace {

constexpr std::array kScopeNames{"input",  "constant", "output", "workspace",
                                 "packed", "local",    "shared", "register"};
constexpr std::array kLoopWords{"for",    "unrolled", "vector",      "parallel",
                                "blocks", "threads",  "cooperative", "pipelined"};

class Printer {
 public:
  explicit Printer(std::string& text) : text_(text) {}

  void section(const std::string& head, const Block& body) {
    line(head + ":");
    ++depth_;
    for (const Statement& statement : body) std::visit(*this, statement.node);
    --depth_;
  }

  void operator()(const Loop& loop) {
    std::vector<std::string> ranges;
    ranges.reserve(loop.counters.size());
    for (const Counter& counter : loop.counters) {
      ranges.push_back(counter.var + " < " + to_string(counter.trips));
      if (!counter.unroll.is(1)) ranges.back() += " unroll " + to_string(counter.unroll);
    }
    section(fmt::format("{} {}", kLoopWords[static_cast<size_t>(loop.kind)], fmt::join(ranges, ", ")),
            loop.body);
  }

  void operator()(const Store& store) {
    const char* assignment = !store.reducer ? "=" : *store.reducer == Reducer::Sum ? "+=" : "max=";
    line(fmt::format("{} {} {}", to_string(store.target), assignment, to_string(store.value)));
  }

  void operator()(const Peel& peel) {
    section(fmt::format("peel {} = {}", peel.symbol, to_string(peel.size)), peel.body);
  }

  void operator()(const Branch& branch) {
    section("if " + to_string(branch.condition), branch.then);
    if (!branch.otherwise.empty()) section("else", branch.otherwise);
  }

  void operator()(const Fold& fold) {
    line(fmt::format("fold {} over the block by {}", to_string(fold.value),
                     fold.reducer == Reducer::Sum ? "sum" : "max"));
  }

  void operator()(const Prefetch& fetch) {
    line(fmt::format("prefetch {} of {} at {}", to_string(fetch.elements), fetch.buffer,
                     to_string(fetch.offset)));
  }

  void operator()(const Barrier&) { line("barrier"); }

 private:
  void line(const std::string& content) { text_ += std::string(2 * depth_, ' ') + content + "\n"; }

  std::string& text_;
  size_t depth_ = 0;
};

}  // namespace

std::string to_string(const LoopNest& nest) {
  std::string text;
  for (const Buffer& buffer : nest.buffers) {
    std::vector<std::string> sizes;
    sizes.reserve(buffer.shape.size());
    for (const Formula& size : buffer.shape) sizes.push_back(to_string(size));
    text += fmt::format("{} {}[{}]{}\n", kScopeNames[static_cast<size_t>(buffer.scope)], buffer.name,
                        fmt::join(sizes, ", "), buffer.copies > 1 ? " twice" : "");
  }
  Printer printer(text);
  for (const Region& region : nest.run) printer.section("\ncompute " + region.name, region.body);
  for (const Region& region : nest.prepare) printer.section("\nprepare " + region.name, region.body);
  return text;
}

}  // namespace runnel
