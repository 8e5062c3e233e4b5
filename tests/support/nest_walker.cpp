#include "tests/support/nest_walker.h"

#include <array>
#include <utility>

#include "engine/support/error.h"

namespace runnel::testing {
namespace {

class Walker {
 public:
  explicit Walker(const LoopNest& nest) : nest_(nest) {}

  std::map<std::string, WalkedStore> run() {
    for (const Region& region : nest_.compute) visit(region.body);
    return stores_;
  }

 private:
  int64_t number(const Formula& formula) const {
    if (formula.is_constant()) return formula.integer();
    if (formula.op() == Op::Symbol) return values_.at(formula.name());
    std::array<double, 3> x{};
    for (size_t i = 0; i < formula.operands().size(); ++i) x[i] = static_cast<double>(number(formula[i]));
    return static_cast<int64_t>(apply(formula.op(), x[0], x[1], x[2]));
  }

  void visit(const Block& block) {
    for (const Statement& statement : block) {
      std::visit([&](const auto& node) { visit(node); }, statement.node);
    }
  }

  // The threads of a block, or of a row, share one pass over a cooperative loop, so only the first walks it.
  void visit(const Loop& loop, size_t position = 0) {
    if (loop.kind == LoopKind::Cooperative && later_threads_ > 0) return;
    if (position == loop.counters.size()) return visit(loop.body);
    const Counter& counter = loop.counters[position];
    const bool counts_rows = loop.counters.back().var == kTeamLoop && counter.var != kTeamLoop;
    for (int64_t value = 0, trips = number(counter.trips); value < trips; ++value) {
      values_[counter.var] = value;
      if (loop.kind == LoopKind::Vector) lane_ = value;
      if (loop.kind != LoopKind::Vector && loop.kind != LoopKind::Unrolled) ++step_;
      const int later = loop.kind == LoopKind::Thread && !counts_rows && value > 0 ? 1 : 0;
      later_threads_ += later;
      visit(loop, position + 1);
      later_threads_ -= later;
    }
    lane_ = 0;
  }

  void visit(const Peel& peel) {
    const int64_t size = values_[peel.symbol] = number(peel.size);
    ensure(size == number(peel.whole) || size == number(peel.tail), "a peeled size has a third value");
    visit(peel.body);
  }

  void visit(const Branch& branch) { visit(number(branch.condition) != 0 ? branch.then : branch.otherwise); }
  static void visit(const std::variant<Barrier, EndCopies, Fold, Prefetch>&) {}
  static void visit(const Let&) { internal_error("the walk comes before the back end's passes"); }

  void visit(const Store& store) {
    WalkedStore& walked = stores_[store.label];
    ++walked.executions;
    walked.instructions += lane_ == 0 ? 1 : 0;
    walked.steps += std::exchange(last_step_[store.label], step_) != step_ ? 1 : 0;
    touch(store.target, walked);
    for (const Access& access : loads_of(store.value)) touch(access, walked);
  }

  void touch(const Access& access, WalkedStore& walked) const {
    int64_t offset = 0;
    for (size_t d = 0; d < access.indices.size(); ++d) {
      const int64_t index = number(access.indices[d]);
      const int64_t size = nest_.buffer(access.tensor).shape[d].integer();
      ensure(access.is_checked(d) || (index >= 0 && index < size), "an unchecked access leaves its buffer");
      if (index < 0 || index >= size) return;
      offset = offset * size + index;
    }
    walked.elements[access.tensor].insert(offset);
    if (lane_ == 0) walked.shared_accesses[access.tensor].emplace(step_, offset);
  }

  const LoopNest& nest_;
  std::map<std::string, int64_t> values_{{kGathered, 0}};  // The features count a gather as one place.
  std::map<std::string, WalkedStore> stores_;
  std::map<std::string, int64_t> last_step_;
  int64_t step_ = 1;
  int64_t lane_ = 0;
  int later_threads_ = 0;
};

}  // namespace

std::map<std::string, WalkedStore> walk(const LoopNest& concrete) { return Walker(concrete).run(); }

}  // namespace runnel::testing
