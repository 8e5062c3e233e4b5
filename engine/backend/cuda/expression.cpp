#include "engine/backend/cuda/expression.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/support/error.h"

namespace runnel::cuda_codegen {
namespace {

constexpr int kSum = 1;
constexpr int kProduct = 2;
constexpr int kAtom = 3;

std::string float_literal(float value) {
  if (!std::isfinite(value)) return fmt::format("__uint_as_float({:#x}u)", std::bit_cast<uint32_t>(value));
  const std::string digits = fmt::format("{}", value);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

}  // namespace

std::string variable_name(const std::string& symbol) {
  std::string name = symbol.starts_with('$') ? symbol.substr(1) : "i_" + symbol;
  std::ranges::replace(name, '.', '_');
  return name;
}

std::string variable_type(const std::string& symbol) { return symbol.starts_with('$') ? "unsigned" : "int"; }

std::string buffer_name(const std::string& buffer) { return "t_" + buffer; }

std::string ExpressionPrinter::index(const Formula& formula, int needed_precedence) const {
  const auto infix = [&](const char* sign, int precedence) {
    const std::string text =
        fmt::format("{} {} {}", index(formula[0], precedence), sign, index(formula[1], precedence + 1));
    return precedence < needed_precedence ? "(" + text + ")" : text;
  };
  const auto call = [&](const char* name) {
    return fmt::format("{}({}, {})", name, index(formula[0]), index(formula[1]));
  };
  const auto test = [&](const char* sign) {
    return fmt::format("({} {} {})", index(formula[0]), sign, index(formula[1]));
  };
  const auto never_negative = [&] {
    return bounds(formula[0], ranges_).low >= 0 && bounds(formula[1], ranges_).low > 0;
  };
  switch (formula.op()) {
    case Op::Constant: return std::to_string(formula.integer());
    case Op::Symbol: return variable_name(formula.name());
    case Op::Add: return infix("+", kSum);
    case Op::Sub: return infix("-", kSum);
    case Op::Mul: return infix("*", kProduct);
    case Op::FloorDiv: return never_negative() ? infix("/", kProduct) : call("floor_div");
    case Op::Mod: return never_negative() ? infix("%", kProduct) : call("floor_mod");
    case Op::CeilDiv: return call("ceil_div");
    case Op::Min: return call("min");
    case Op::Max: return call("max");
    case Op::Less: return test("<");
    case Op::Equal: return test("==");
    case Op::And: return test("&&");
    case Op::Select:
      return fmt::format("({} ? {} : {})", index(formula[0], kAtom), index(formula[1]), index(formula[2]));
    default: internal_error("an index must be an integer formula");
  }
}

std::string ExpressionPrinter::element(const Access& access) const {
  return fmt::format("{}[{}]", buffer_name(access.tensor), index(nest_.offset_of(access)));
}

std::string ExpressionPrinter::condition(const Access& access) const {
  std::vector<std::string> checks;
  for (size_t d = 0; d < access.indices.size(); ++d) {
    if (!access.is_checked(d)) continue;
    checks.push_back(
        fmt::format("inside({}, {})", index(access.indices[d]), index(nest_.buffer(access.tensor).shape[d])));
  }
  return fmt::format("{}", fmt::join(checks, " && "));
}

std::string ExpressionPrinter::load(const Access& access) const {
  if (access.checked == 0) return element(access);
  return fmt::format("({} ? {} : {})", condition(access), element(access), float_literal(access.fill));
}

bool ExpressionPrinter::is_double(const Value& value) const {
  if (value.op() == ValueOp::Load) return nest_.buffer(value.access().tensor).holds_doubles;
  return is_basic_arithmetic(value.op()) && (is_double(value[0]) || is_double(value[1]));
}

std::string ExpressionPrinter::value(const Value& value) const {
  std::vector<std::string> x;
  for (const Value& operand : value.operands()) {
    const bool rounds = !is_basic_arithmetic(value.op()) && is_double(operand);
    x.push_back(rounds ? fmt::format("float({})", this->value(operand)) : this->value(operand));
  }
  switch (value.op()) {
    case ValueOp::Constant: return float_literal(value.constant());
    case ValueOp::Index: return fmt::format("float({})", index(value.formula()));
    case ValueOp::Load: return load(value.access());
    case ValueOp::Reduced: internal_error("a reduction was not lowered");
    case ValueOp::Add:
    case ValueOp::Sub:
    case ValueOp::Mul:
    case ValueOp::Div: return fmt::format("({} {} {})", x[0], op_name(value.op()), x[1]);
    case ValueOp::Max: return fmt::format("larger({}, {})", x[0], x[1]);
    case ValueOp::Min: return fmt::format("smaller({}, {})", x[0], x[1]);
    case ValueOp::Less: return fmt::format("float({} < {})", x[0], x[1]);
    case ValueOp::Equal: return fmt::format("float({} == {})", x[0], x[1]);
    case ValueOp::Select: return fmt::format("({} != 0.0f ? {} : {})", x[0], x[1], x[2]);
    case ValueOp::Gather:
      return fmt::format("[&](int {}) {{ return {}; }}(to_index({}))", variable_name(kGathered), x[0], x[1]);
    case ValueOp::Mod:
    case ValueOp::Abs: return fmt::format("f{}f({})", op_name(value.op()), fmt::join(x, ", "));
    default: return fmt::format("{}f({})", op_name(value.op()), fmt::join(x, ", "));
  }
}

}  // namespace runnel::cuda_codegen
