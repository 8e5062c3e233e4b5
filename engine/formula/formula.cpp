#include "engine/formula/formula.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <unordered_map>

#include "engine/formula/rewrite.h"
#include "engine/support/error.h"
#include "engine/support/hash.h"

namespace runnel {

struct Formula::Node {
  Op op;
  double value;
  std::string name;
  std::vector<Formula> operands;
  SizeRange range{};
  bool varies =
      op == Op::Size || std::ranges::any_of(operands, [](const Formula& x) { return x.node_->varies; });

  bool operator==(const Node& other) const {
    return op == other.op && std::bit_cast<uint64_t>(value) == std::bit_cast<uint64_t>(other.value) &&
           name == other.name && operands == other.operands && range == other.range;
  }
};

/// Finds the live node with a given structure. A node leaves the table when its last user drops it.
class Formula::Table {
 public:
  static std::shared_ptr<const Node> intern(Node node) {
    // Never destroyed: static formulas may outlive any static table.
    static auto* const table = new Table;
    const std::scoped_lock lock(table->mutex_);
    if (const auto found = table->nodes_.find(&node); found != table->nodes_.end()) {
      if (auto live = found->second.lock()) return live;
      table->nodes_.erase(found);
    }
    std::shared_ptr<const Node> made(new Node(std::move(node)), [](const Node* dead) { table->drop(dead); });
    table->nodes_.emplace(made.get(), made);
    return made;
  }

 private:
  struct Hash {
    size_t operator()(const Node* node) const {
      uint64_t hash = hash_combine(static_cast<uint64_t>(node->op), std::bit_cast<uint64_t>(node->value));
      if (node->operands.empty()) hash = hash_combine(hash, std::hash<std::string>{}(node->name));
      for (const Formula& operand : node->operands) hash = hash_combine(hash, operand.hash());
      return hash;
    }
  };
  struct Same {
    bool operator()(const Node* a, const Node* b) const { return *a == *b; }
  };

  void drop(const Node* dead) {
    const std::unique_ptr<const Node> owner(dead);  // Freed after the lock, since operands drop too.
    const std::scoped_lock lock(mutex_);
    const auto found = nodes_.find(dead);
    if (found != nodes_.end() && found->first == dead) nodes_.erase(found);
  }

  std::mutex mutex_;
  std::unordered_map<const Node*, std::weak_ptr<const Node>, Hash, Same> nodes_;
};

size_t arity(Op op) {
  switch (op) {
    case Op::Constant:
    case Op::Size:
    case Op::Symbol: return 0;
    case Op::Log:
    case Op::Exp:
    case Op::Sqrt: return 1;
    case Op::Select: return 3;
    default: return 2;
  }
}

// Adding zero turns -0 into 0, so that both intern to one node.
Formula::Formula(double value) : node_(Table::intern({Op::Constant, value + 0.0, {}, {}})) {}

Formula Formula::symbol(const std::string& name) { return Formula(Table::intern({Op::Symbol, 0, name, {}})); }

Formula Formula::size(const std::string& name, SizeRange range) {
  return range.low == range.high ? Formula(range.low)
                                 : Formula(Table::intern({Op::Size, 0, name, {}, range}));
}

Formula Formula::make(Op op, std::vector<Formula> operands) {
  ensure(!operands.empty() && operands.size() == arity(op), "wrong number of operands");
  if (auto simpler = simplify_node(op, operands)) return *simpler;
  return Formula(Table::intern({op, 0, {}, std::move(operands)}));
}

Op Formula::op() const { return node_->op; }

double Formula::value() const {
  ensure(is_constant(), "the formula is not a constant");
  return node_->value;
}

int64_t Formula::integer() const {
  ensure(value() == std::floor(value()) && std::abs(value()) < 0x1p62, "the formula is not a whole number");
  return static_cast<int64_t>(value());
}

const std::string& Formula::name() const { return node_->name; }

SizeRange Formula::range() const { return node_->range; }
bool varies(const Formula& formula) { return formula.node_->varies; }
std::span<const Formula> Formula::operands() const { return node_->operands; }

double apply(Op op, double a, double b, double c) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::FloorDiv: return std::floor(a / b);
    case Op::CeilDiv: return std::ceil(a / b);
    case Op::Mod: return a - b * std::floor(a / b);
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::Less: return a < b ? 1 : 0;
    case Op::Equal: return a == b ? 1 : 0;
    case Op::And: return a != 0 && b != 0 ? 1 : 0;
    case Op::Select: return a != 0 ? b : c;
    case Op::Log: return std::log(a);
    case Op::Exp: return std::exp(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Xor: return static_cast<double>(static_cast<int64_t>(a) ^ static_cast<int64_t>(b));
    default: internal_error("a leaf has no operands");
  }
}

Formula product(std::span<const Formula> factors) {
  Formula result = 1;
  for (const Formula& factor : factors) result *= factor;
  return result;
}

}  // namespace runnel
