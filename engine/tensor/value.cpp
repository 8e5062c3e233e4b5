#include "engine/tensor/value.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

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
  DataType type = DataType::Float32;
};

namespace {

struct OpFacts {
  ValueOp op;
  std::string_view name;
  size_t arity;
  bool is_written = true;  ///< Otherwise no expression or log calls it by that name.
};

// clang-format off
constexpr auto kOps = [] { using enum ValueOp; return std::to_array<OpFacts>({
    {Constant, "constant", 0}, {Index, "index", 0}, {Load, "load", 0}, {Reduced, "reduced", 0},
    {Add, "+", 2}, {Sub, "-", 2}, {Mul, "*", 2}, {Div, "/", 2}, {Max, "max", 2}, {Min, "min", 2},
    {Less, "less", 2}, {Equal, "equal", 2}, {Mod, "mod", 2}, {Pow, "pow", 2}, {Gather, "gather", 2},
    {Select, "where", 3}, {Abs, "abs", 1}, {Floor, "floor", 1}, {Sqrt, "sqrt", 1}, {Exp, "exp", 1},
    {Log, "log", 1}, {Sin, "sin", 1}, {Cos, "cos", 1}, {Tanh, "tanh", 1}, {Erf, "erf", 1},
    {Erfc, "erfc", 1, false}, {Expm1, "expm1", 1, false}, {Log1p, "log1p", 1, false},
      {Cast, "cast", 1, false}, {Round, "round", 1}, {Quotient, "quotient", 2}, {BitAnd, "bit_and", 2},
      {BitOr, "bit_or", 2}, {BitXor, "bit_xor", 2}, {ShiftLeft, "shift_left", 2}, {ShiftRight, "shift_right", 2}}); }();
// clang-format on

const OpFacts& facts_of_op(ValueOp op) { return *std::ranges::find(kOps, op, &OpFacts::op); }

int precedence(ValueOp op) {
  if (op == ValueOp::Add || op == ValueOp::Sub) return 1;
  return op == ValueOp::Mul || op == ValueOp::Div ? 2 : 3;
}

std::string operand_text(const Value& operand, int needed) {
  return precedence(operand.op()) < needed ? "(" + to_string(operand) + ")" : to_string(operand);
}

}  // namespace

size_t arity_of(ValueOp op) { return facts_of_op(op).arity; }

std::vector<std::string_view> op_names() {
  std::vector<std::string_view> names;
  for (const OpFacts& facts : kOps) {
    if (op_named(facts.name)) names.push_back(facts.name);
  }
  return names;
}

std::optional<ValueOp> op_named(std::string_view name) {
  const auto* found = std::ranges::find(kOps, name, &OpFacts::name);
  return found != kOps.end() && found->arity > 0 && found->is_written ? std::optional(found->op)
                                                                      : std::nullopt;
}

// By its bits, a fill of NaN equals itself.
bool Access::operator==(const Access& other) const {
  return tensor == other.tensor && indices == other.indices && checked == other.checked &&
         std::bit_cast<uint32_t>(fill) == std::bit_cast<uint32_t>(other.fill);
}

bool Access::mentions(const std::string& symbol) const {
  return std::ranges::any_of(indices, [&](const Formula& index) { return runnel::mentions(index, symbol); });
}

Value::Value(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}
Value::Value(float constant) : Value(Node{.op = ValueOp::Constant, .constant = constant}) {}

// The parts are rounded toward zero, so each fits every type that the whole does.
Value Value::whole(long double number) {
  auto part = static_cast<float>(number);
  if (std::abs(part) > std::abs(number)) part = std::nextafter(part, 0.0F);
  return part == number ? Value(part) : Value(part) + whole(number - part);
}

Value Value::index(const Formula& formula) {
  if (!formula.is_constant()) return Value(Node{.op = ValueOp::Index, .formula = formula});
  const double number = formula.value();
  return number == std::floor(number) && std::abs(number) < 0x1p64 ? whole(number)
                                                                   : static_cast<float>(number);
}

Value Value::load(Access access) {
  ensure(access.indices.size() <= kMaxRank, "an access has too many indices");
  if (access.checked == 0) access.fill = 0;
  return Value(Node{.op = ValueOp::Load, .access = std::move(access)});
}

Value Value::reduced() { return Value(Node{.op = ValueOp::Reduced}); }

Value Value::make(ValueOp op, std::vector<Value> operands) {
  ensure(!operands.empty() && operands.size() == arity_of(op), "wrong number of operands");
  ensure(op != ValueOp::Gather || operands[0].op() == ValueOp::Load, "only a load is gathered");
  return Value(Node{.op = op, .operands = std::move(operands)});
}

Value Value::cast(DataType type, const Value& operand) {
  return Value(Node{.op = ValueOp::Cast, .operands = {operand}, .type = type});
}

Value Value::with_operands(std::vector<Value> operands) const {
  return op() == ValueOp::Cast ? cast(cast_type(), operands.at(0)) : make(op(), std::move(operands));
}

DataType Value::cast_type() const { return node_->type; }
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

Value gather(std::string tensor, std::vector<Formula> indices, size_t dimension, const Value& position) {
  indices.at(dimension) = Formula::symbol(kGathered);
  return Value::make(ValueOp::Gather,
                     {Value::load({std::move(tensor), std::move(indices), 1U << dimension, NAN}), position});
}

Value map_leaves(const Value& value, const std::function<Value(const Value&)>& replace) {
  if (value.operands().empty()) return replace(value);
  std::vector<Value> operands;
  for (const Value& operand : value.operands()) operands.push_back(map_leaves(operand, replace));
  return value.with_operands(std::move(operands));
}

Value map_loads(const Value& value, const std::function<Value(const Access&)>& replace) {
  return map_leaves(
      value, [&](const Value& leaf) { return leaf.op() == ValueOp::Load ? replace(leaf.access()) : leaf; });
}

Value with_reduced(const Value& value, const Value& reduced) {
  return map_leaves(value, [&](const Value& leaf) { return leaf.op() == ValueOp::Reduced ? reduced : leaf; });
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

size_t node_count(const Value& value) {
  size_t count = 1;
  for (const Value& operand : value.operands()) count += node_count(operand);
  return count;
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

std::string_view op_name(ValueOp op) { return facts_of_op(op).name; }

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
    case ValueOp::Cast: return fmt::format("{}({})", facts_of(value.cast_type()).name, to_string(value[0]));
    case ValueOp::Gather: {
      std::string text = to_string(value[0]);
      const size_t at = text.rfind(kGathered);
      return at == std::string::npos
                 ? text
                 : text.replace(at, std::string_view(kGathered).size(), to_string(value[1]));
    }
    default: break;
  }
  if (const int level = precedence(value.op()); level < 3) {
    return fmt::format("{} {} {}", operand_text(value[0], level), op_name(value.op()),
                       operand_text(value[1], level + 1));
  }
  std::vector<std::string> operands;
  for (const Value& operand : value.operands()) operands.push_back(to_string(operand));
  return fmt::format("{}({})", op_name(value.op()), fmt::join(operands, ", "));
}

}  // namespace runnel
