#include "engine/formula/print.h"

#include <fmt/format.h>

#include <cmath>
#include <unordered_set>

namespace runnel {
namespace {

constexpr int kAtom = 5;
constexpr size_t kMaxPartNodes = 14;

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
  if (const auto found = names.find(operand); found != names.end()) return found->second;
  const std::string text = to_string(operand, names);
  return precedence(operand.op()) < needed ? "(" + text + ")" : text;
}

class PartNamer {
 public:
  explicit PartNamer(FormulaNames& names) : names_(names) {}

  void name_parts_of(const Formula& formula) {
    owner_ = names_.contains(formula) ? names_.at(formula) : "part";
    printed_size(formula);
  }

 private:
  /// The number of nodes that `formula` prints as, once its long parts have names.
  size_t printed_size(const Formula& formula) {
    if (const auto found = sizes_.find(formula); found != sizes_.end()) return found->second;
    size_t size = 1;
    for (const Formula& operand : formula.operands()) size += printed_size(operand);
    if (size > kMaxPartNodes && !names_.contains(formula))
      names_[formula] = fmt::format("{}_{}", owner_, ++counts_[owner_]);
    return sizes_[formula] = names_.contains(formula) ? 1 : size;
  }

  FormulaNames& names_;
  std::unordered_map<Formula, size_t> sizes_;
  std::string owner_;
  std::map<std::string, int> counts_;
};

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
  const Op op = formula.op();
  if (op == Op::Constant) return number_text(formula.value());
  if (op == Op::Symbol || op == Op::Size) return formula.name();
  const int level = precedence(op);
  if (level == kAtom) {
    std::string arguments;
    for (const Formula& operand : formula.operands()) {
      arguments += (arguments.empty() ? "" : ", ") + operand_text(operand, 0, names);
    }
    return fmt::format("{}({})", op_name(op), arguments);
  }
  const std::string left = operand_text(formula[0], level, names);
  if (op == Op::Add && formula[1].is_constant() && formula[1].value() < 0) {
    return fmt::format("{} - {}", left, number_text(-formula[1].value()));
  }
  const bool regroups_freely = op == Op::Add || (op == Op::Mul && formula[1].op() == Op::Mul);
  const std::string right = operand_text(formula[1], regroups_freely ? level : level + 1, names);
  return op == Op::Mul ? fmt::format("{}*{}", left, right)
                       : fmt::format("{} {} {}", left, op_name(op), right);
}

FormulaNames name_long_parts(std::span<const Formula> formulas, FormulaNames given) {
  PartNamer namer(given);
  for (const Formula& formula : formulas) namer.name_parts_of(formula);
  return given;
}

std::vector<Formula> named_parts(const Formula& formula, const FormulaNames& names) {
  std::vector<Formula> queue{formula};
  std::unordered_set<Formula> seen{formula};
  std::vector<Formula> parts;
  for (size_t next = 0; next < queue.size(); ++next) {
    const Formula current = queue[next];
    for (const Formula& operand : current.operands()) {
      if (!seen.insert(operand).second) continue;
      queue.push_back(operand);
      if (names.contains(operand)) parts.push_back(operand);
    }
  }
  return parts;
}

}  // namespace runnel
