#include "engine/formula/print.h"

#include <fmt/format.h>

#include <cmath>

namespace runnel {
namespace {

constexpr int kAtom = 5;

int precedence(Op op) {
  switch (op) {
    case Op::And: return 1;
    case Op::Less:
    case Op::Equal: return 2;
    case Op::Add:
    case Op::Sub: return 3;
    case Op::Mul:
    case Op::Div:
    case Op::FloorDiv:
    case Op::Mod: return 4;
    default: return kAtom;
  }
}

std::string number_text(double value) {
  return value == std::floor(value) ? fmt::format("{:.0f}", value) : fmt::format("{:.6g}", value);
}

std::string operand_text(const Formula& operand, int needed, const FormulaNames& names) {
  const std::string text = to_string(operand, names);
  return precedence(operand.op()) < needed ? "(" + text + ")" : text;
}

}  // namespace

std::string_view op_name(Op op) {
  switch (op) {
    case Op::Constant: return "constant";
    case Op::Symbol: return "symbol";
    case Op::Size: return "size";
    case Op::Add: return "+";
    case Op::Sub: return "-";
    case Op::Mul: return "*";
    case Op::Div: return "/";
    case Op::FloorDiv: return "//";
    case Op::CeilDiv: return "ceil_div";
    case Op::Mod: return "%";
    case Op::Min: return "min";
    case Op::Max: return "max";
    case Op::Less: return "<";
    case Op::Equal: return "==";
    case Op::And: return "and";
    case Op::Select: return "select";
    case Op::Log: return "ln";
    case Op::Exp: return "exp";
    case Op::Sqrt: return "sqrt";
    case Op::Xor: return "xor";
  }
  return {};
}

std::string to_string(const Formula& formula, const FormulaNames& names) {
  if (const auto found = names.find(formula); found != names.end()) return found->second;
  const Op op = formula.op();
  if (op == Op::Constant) return number_text(formula.value());
  if (op == Op::Symbol || op == Op::Size) return formula.name();
  const int level = precedence(op);
  if (level == kAtom) {
    const std::vector<Formula> listed =
        names.empty() ? std::vector<Formula>(formula.operands().begin(), formula.operands().end())
                      : arguments_of(formula);
    std::string arguments;
    for (const Formula& operand : listed) {
      arguments += (arguments.empty() ? "" : ", ") + operand_text(operand, 0, names);
    }
    return fmt::format("{}({})", op_name(op), arguments);
  }
  if (const auto [base, exponent] = as_power(formula); exponent > 1 && !names.empty())
    return fmt::format("{}^{}", operand_text(base, kAtom, names), exponent);
  const std::string left = operand_text(formula[0], level, names);
  if (op == Op::Add && formula[1].is_constant() && formula[1].value() < 0) {
    return fmt::format("{} - {}", left, number_text(-formula[1].value()));
  }
  const bool regroups_freely = op == Op::Add || (op == Op::Mul && formula[1].op() == Op::Mul);
  const std::string right = operand_text(formula[1], regroups_freely ? level : level + 1, names);
  if (op == Op::Mul) return left + (names.empty() ? "*" : " × ") + right;
  return fmt::format("{} {} {}", left, op_name(op), right);
}

std::vector<Formula> arguments_of(const Formula& formula) {
  const bool is_extreme = formula.op() == Op::Min || formula.op() == Op::Max;
  if (!is_extreme || formula[0].op() != formula.op())
    return {formula.operands().begin(), formula.operands().end()};
  std::vector<Formula> arguments = arguments_of(formula[0]);
  arguments.push_back(formula[1]);
  return arguments;
}

std::pair<Formula, int> as_power(const Formula& formula) {
  if (formula.op() != Op::Mul || formula[0] != formula[1]) return {formula, 1};
  const auto [base, exponent] = as_power(formula[0]);
  return {base, 2 * exponent};
}

}  // namespace runnel
