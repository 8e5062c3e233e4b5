#include "engine/tensor/value.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/formula/print.h"
#include "engine/formula/rewrite.h"
#include "engine/support/error.h"

namespace runnel {

struct Value::Node {
  ValueOp op;
  float constant = 0;
  Formula formula{};
  Access access{};
  std::vector<Value> operands{};
};

namespace {

int precedence(ValueOp op) {
  if (op == ValueOp::Add || op == ValueOp::Sub) return 1;
  return op == ValueOp::Mul || op == ValueOp::Div ? 2 : 3;
}

std::string operand_text(const Value& operand, int needed) {
  return precedence(operand.op()) < needed ? "(" + to_string(operand) + ")" : to_string(operand);
}

}  // namespace

bool Access::mentions(const std::string& symbol) const {
  return std::ranges::any_of(indices, [&](const Formula& index) { return runnel::mentions(index, symbol); });
}

Value::Value(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}
Value::Value(float constant) : Value(Node{.op = ValueOp::Constant, .constant = constant}) {}

Value Value::index(const Formula& formula) {
  if (formula.is_constant()) return static_cast<float>(formula.value());
  return Value(Node{.op = ValueOp::Index, .formula = formula});
}

Value Value::load(Access access) {
  ensure(access.indices.size() <= kMaxRank, "an access has too many indices");
  if (access.checked == 0) access.fill = 0;
  return Value(Node{.op = ValueOp::Load, .access = std::move(access)});
}

Value Value::reduced() { return Value(Node{.op = ValueOp::Reduced}); }

Value Value::make(ValueOp op, std::vector<Value> operands) {
  const size_t arity = op == ValueOp::Exp || op == ValueOp::Sqrt ? 1 : 2;
  ensure(op >= ValueOp::Add && operands.size() == arity, "wrong number of operands");
  return Value(Node{.op = op, .operands = std::move(operands)});
}

ValueOp Value::op() const { return node_->op; }
float Value::constant() const { return node_->constant; }
const Formula& Value::formula() const { return node_->formula; }
const Access& Value::access() const { return node_->access; }
std::span<const Value> Value::operands() const { return node_->operands; }

Value load(std::string tensor, std::vector<Formula> indices) {
  return Value::load({std::move(tensor), std::move(indices)});
}

Value load_or(float fill, std::string tensor, std::vector<Formula> indices) {
  const auto every_dimension = static_cast<uint32_t>((uint64_t{1} << std::min(indices.size(), kMaxRank)) - 1);
  return Value::load({std::move(tensor), std::move(indices), every_dimension, fill});
}

Value map_leaves(const Value& value, const std::function<Value(const Value&)>& replace) {
  if (value.operands().empty()) return replace(value);
  std::vector<Value> operands;
  for (const Value& operand : value.operands()) operands.push_back(map_leaves(operand, replace));
  return Value::make(value.op(), std::move(operands));
}

Value map_loads(const Value& value, const std::function<Value(const Access&)>& replace) {
  return map_leaves(
      value, [&](const Value& leaf) { return leaf.op() == ValueOp::Load ? replace(leaf.access()) : leaf; });
}

Value map_formulas(const Value& value, const std::function<Formula(const Formula&)>& rewrite) {
  return map_leaves(value, [&](const Value& leaf) {
    if (leaf.op() == ValueOp::Index) return Value::index(rewrite(leaf.formula()));
    if (leaf.op() != ValueOp::Load) return leaf;
    Access access = leaf.access();
    for (Formula& index : access.indices) index = rewrite(index);
    return Value::load(std::move(access));
  });
}

void for_each_node(const Value& value, const std::function<void(const Value&)>& visit) {
  for (const Value& operand : value.operands()) for_each_node(operand, visit);
  visit(value);
}

std::vector<Access> loads_of(const Value& value) {
  std::vector<Access> loads;
  for_each_node(value, [&](const Value& node) {
    if (node.op() == ValueOp::Load && std::ranges::find(loads, node.access()) == loads.end()) {
      loads.push_back(node.access());
    }
  });
  return loads;
}

std::string_view op_name(ValueOp op) {
  switch (op) {
    case ValueOp::Constant: return "constant";
    case ValueOp::Index: return "index";
    case ValueOp::Load: return "load";
    case ValueOp::Reduced: return "reduced";
    case ValueOp::Add: return "+";
    case ValueOp::Sub: return "-";
    case ValueOp::Mul: return "*";
    case ValueOp::Div: return "/";
    case ValueOp::Max: return "max";
    case ValueOp::Min: return "min";
    case ValueOp::Exp: return "exp";
    case ValueOp::Sqrt: return "sqrt";
  }
  return {};
}

std::string to_string(const Access& access) {
  std::vector<std::string> indices(access.indices.size());
  std::ranges::transform(access.indices, indices.begin(),
                         [](const Formula& index) { return to_string(index); });
  const std::string element = fmt::format("{}[{}]", access.tensor, fmt::join(indices, ", "));
  return access.checked == 0 ? element : fmt::format("({} else {})", element, access.fill);
}

std::string to_string(const Value& value) {
  switch (value.op()) {
    case ValueOp::Constant: return fmt::format("{}", value.constant());
    case ValueOp::Index: return fmt::format("float({})", to_string(value.formula()));
    case ValueOp::Load: return to_string(value.access());
    case ValueOp::Reduced: return "reduced";
    case ValueOp::Exp:
    case ValueOp::Sqrt: return fmt::format("{}({})", op_name(value.op()), to_string(value[0]));
    case ValueOp::Max:
    case ValueOp::Min:
      return fmt::format("{}({}, {})", op_name(value.op()), to_string(value[0]), to_string(value[1]));
    default: {
      const int level = precedence(value.op());
      return fmt::format("{} {} {}", operand_text(value[0], level), op_name(value.op()),
                         operand_text(value[1], level + 1));
    }
  }
}

}  // namespace runnel
