#include "engine/backend/cuda/expression.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/formula/digits.h"
#include "engine/formula/rewrite.h"
#include "engine/support/error.h"
#include "engine/tensor/element.h"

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

std::string cast_text(const std::string& x, DataType from, DataType to) {
  if (is_half(from))
    return cast_text(fmt::format("from_{}({})", facts_of(from).name, x), DataType::Float32, to);
  if (from == DataType::Tf32) return cast_text(x, DataType::Float32, to);
  if (from == to || (from == DataType::Float32 && to == DataType::Float64)) return x;
  if (is_half(to) || to == DataType::Tf32)
    return fmt::format("to_{}({})", facts_of(to).name, cast_text(x, from, DataType::Float32));
  if (from == DataType::Bool || to == DataType::Bool) return fmt::format("({})({} != 0)", type_name(to), x);
  if (is_floating(to)) return fmt::format("{}({})", type_name(to), x);
  if (!is_floating(from)) return fmt::format("({})({})", type_name(to), x);
  const TypeFacts& wide = facts_of(arithmetic_type(to));
  return fmt::format("({})to_whole<{}>({}, {}, {})", type_name(to), type_name(wide.type), x,
                     float_literal(static_cast<float>(wide.lowest)),
                     float_literal(static_cast<float>(wide.highest)));
}

/// C++ leaves a signed overflow undefined, so integers wrap around as unsigned ones.
std::string integer_text(ValueOp op, DataType type, const std::vector<std::string>& x) {
  static const std::map<ValueOp, const char*> signs{{ValueOp::Add, "+"},   {ValueOp::Sub, "-"},
                                                    {ValueOp::Mul, "*"},   {ValueOp::BitAnd, "&"},
                                                    {ValueOp::BitOr, "|"}, {ValueOp::BitXor, "^"}};
  if (op == ValueOp::Floor || op == ValueOp::Round) return x[0];
  if (!signs.contains(op)) return fmt::format("whole_{}({})", op_name(op), fmt::join(x, ", "));
  return fmt::format("({0})(({1}){2} {3} ({1}){4})", type_name(type),
                     type_name(size_of(type) == 8 ? DataType::Uint64 : DataType::Uint32), x[0], signs.at(op),
                     x[1]);
}

}  // namespace

std::string literal(float value, DataType type) {
  if (is_floating(type) && size_of(type) == 4)
    return float_literal(static_cast<float>(nearest_in(type, value)));
  uint64_t bits = 0;
  store_element(&bits, 0, type, value);
  return fmt::format("({})({:#x}ull)", type_name(type), bits);
}

std::string type_name(DataType type) {
  static const std::map<int64_t, std::string> integers{
      {1, "char"}, {2, "short"}, {4, "int"}, {8, "long long"}};
  if (is_floating(type) && !is_half(type)) return size_of(type) == 4 ? "float" : "double";
  return (is_integer(type) && facts_of(type).lowest < 0 ? "signed " : "unsigned ") +
         integers.at(size_of(type));
}

std::string variable_name(const std::string& symbol) {
  std::string name = symbol.starts_with('$') ? symbol.substr(1) : "i_" + symbol;
  std::ranges::replace(name, '.', '_');
  return name;
}

std::string buffer_name(const std::string& buffer) { return "t_" + buffer; }

std::string ExpressionPrinter::index(const Formula& formula, int needed_precedence) const {
  const auto infix = [&](const char* sign, int precedence) {
    const std::string text =
        fmt::format("{} {} {}", index(formula[0], precedence), sign, index(formula[1], precedence + 1));
    return precedence < needed_precedence ? "(" + text + ")" : text;
  };
  const auto call = [&](const char* name) {
    return fmt::format("{}({}, {})", name, index(formula[0], 0), index(formula[1], 0));
  };
  const auto test = [&](const char* sign) {
    return fmt::format("({} {} {})", index(formula[0], 0), sign, index(formula[1], 0));
  };
  const auto never_negative = [&] {
    return bounds(formula[0], ranges_).low >= 0 && bounds(formula[1], ranges_).low > 0;
  };
  const auto divide = [&](const char* name) {
    const auto divisor = static_cast<uint64_t>(formula[1].op() == Op::Constant ? formula[1].integer() : 1);
    if (std::has_single_bit(divisor)) return call(name);
    return fmt::format("{}<{}, {}>({})", name, divisor, std::bit_width(divisor), index(formula[0], 0));
  };
  switch (formula.op()) {
    case Op::Constant: return std::to_string(formula.integer());
    case Op::Symbol: return variable_name(formula.name());
    case Op::Size:
      return fmt::format("size{}", std::distance(nest_.sizes.begin(), nest_.sizes.find(formula.name())));
    case Op::Add: return infix("+", kSum);
    case Op::Sub: return infix("-", kSum);
    case Op::Mul:
      return infix("*", kProduct);
      // Without a sign, dividing by a power of two is one shift.
    case Op::FloorDiv: return never_negative() ? divide("over") : call("floor_div");
    case Op::Mod: return never_negative() ? divide("modulo") : call("floor_mod");
    case Op::CeilDiv: return call("ceil_div");
    case Op::Min: return call("min");
    case Op::Max: return call("max");
    case Op::Less: return test("<");
    case Op::Equal: return test("==");
    case Op::And: return test("&&");
    case Op::Xor: return test("^");
    case Op::Select:
      return fmt::format("({} ? {} : {})", index(formula[0], kAtom), index(formula[1], 0),
                         index(formula[2], 0));
    default: internal_error("an index must be an integer formula");
  }
}

void ExpressionPrinter::unroll(const std::string& symbol, bool is_unrolled) {
  inlined_.erase(symbol);
  unrolled_.erase(symbol);
  if (is_unrolled) unrolled_.insert(symbol);
}

bool ExpressionPrinter::inlines(const std::string& symbol, const Formula& value) {
  unroll(symbol, false);
  const Formula simple = simplified(value);
  const auto is_unrolled = [&](const std::string& name) { return unrolled_.contains(name); };
  if (std::ranges::none_of(symbols_of(simple), is_unrolled)) return false;
  inlined_[symbol] = simple;
  return true;
}

Formula ExpressionPrinter::simplified(const Formula& formula) const {
  return regrouped(substitute(formula, inlined_), ranges_);
}

// An instruction adds a constant to an address for nothing. So each address is printed as one base, which the
// accesses of an unrolled tile share, and a part that the compiler can work out.
std::string ExpressionPrinter::element(const Access& access) const {
  const auto [fixed, base] = split_terms(simplified(nest_.offset_of(access)), [&](const Formula& term) {
    return std::ranges::includes(unrolled_, symbols_of(term));
  });
  const std::string name = buffer_name(access.tensor);
  if (base.is(0) || fixed.is(0)) return fmt::format("{}[{}]", name, index(base + fixed, 0));
  return fmt::format("({} + ({}))[{}]", name, index(base, 0), index(fixed, 0));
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
  return fmt::format("({} ? {} : {})", condition(access), element(access),
                     literal(access.fill, nest_.buffer(access.tensor).type));
}

std::string ExpressionPrinter::value(const TypedValue& value) const {
  std::vector<std::string> x;
  x.reserve(value.operands.size());
  for (const TypedValue& operand : value.operands) x.push_back(this->value(operand));
  const auto of_own_type = [&](const std::string& text) {
    return cast_text(text, DataType::Int32, value.type);
  };
  switch (value.op) {
    case ValueOp::Constant: return literal(value.source.constant(), value.type);
    case ValueOp::Index:
      return of_own_type(index(simplified(value.source.formula()), is_floating(value.type) ? 0 : kAtom));
    case ValueOp::Load: return load(value.source.access());
    case ValueOp::Reduced: internal_error("a reduction was not lowered");
    case ValueOp::Cast: return cast_text(x[0], value.operands[0].type, value.type);
    case ValueOp::Max: return fmt::format("larger({}, {})", x[0], x[1]);
    case ValueOp::Min: return fmt::format("smaller({}, {})", x[0], x[1]);
    case ValueOp::Less: return cast_text(x[0] + " < " + x[1], DataType::Uint8, value.type);
    case ValueOp::Equal: return cast_text(x[0] + " == " + x[1], DataType::Uint8, value.type);
    case ValueOp::Select:
      return fmt::format("({} != {} ? {} : {})", x[0], literal(0, value.operands[0].type), x[1], x[2]);
    case ValueOp::Gather:
      return fmt::format("[&](int {}) {{ return {}; }}(to_index({}))", variable_name(kGathered), x[0], x[1]);
    default: break;
  }
  if (is_integer(value.type)) return integer_text(value.op, value.type, x);
  if (is_basic_arithmetic(value.op)) return fmt::format("({} {} {})", x[0], op_name(value.op), x[1]);
  if (value.op == ValueOp::Round) return fmt::format("rintf({})", x[0]);
  return fmt::format("{}{}f({})", value.op == ValueOp::Mod || value.op == ValueOp::Abs ? "f" : "",
                     op_name(value.op), fmt::join(x, ", "));
}

}  // namespace runnel::cuda_codegen
