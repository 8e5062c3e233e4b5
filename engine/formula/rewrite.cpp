#include "engine/formula/rewrite.h"

#include <algorithm>
#include <unordered_set>

namespace runnel {
namespace {

void collect_symbols(const Formula& formula, std::unordered_set<Formula>& seen,
                     std::set<std::string>& names) {
  if (formula.op() == Op::Symbol) names.insert(formula.name());
  if (formula.operands().empty() || !seen.insert(formula).second) return;
  for (const Formula& operand : formula.operands()) collect_symbols(operand, seen, names);
}

void add_scaled(LinearForm& sum, const LinearForm& term, const Formula& factor) {
  sum.offset += term.offset * factor;
  for (const auto& [variable, coefficient] : term.coefficients) {
    sum.coefficients[variable] += coefficient * factor;
    if (sum.coefficients[variable].is(0)) sum.coefficients.erase(variable);
  }
}

}  // namespace

Formula Rewriter::operator()(const Formula& formula) {
  if (const auto found = done_.find(formula); found != done_.end()) return found->second;
  std::vector<Formula> operands;
  for (const Formula& operand : formula.operands()) operands.push_back((*this)(operand));
  std::optional<Formula> result = rule_(formula, operands);
  if (!result) {
    const bool unchanged = std::ranges::equal(operands, formula.operands());
    result = unchanged ? formula : Formula::make(formula.op(), std::move(operands));
  }
  done_.emplace(formula, *result);
  return *result;
}

Rewriter substitution(Bindings bindings) {
  return Rewriter([bindings = std::move(bindings)](const Formula& node, auto) -> std::optional<Formula> {
    if (node.op() != Op::Symbol && node.op() != Op::Size) return {};
    const auto found =
        node.op() == Op::Size ? bindings.find(size_key(node.name())) : bindings.find(node.name());
    return found == bindings.end() ? node : found->second;
  });
}

Formula substitute(const Formula& formula, const Bindings& bindings) {
  return substitution(bindings)(formula);
}

std::set<std::string> symbols_of(const Formula& formula) {
  std::unordered_set<Formula> seen;
  std::set<std::string> names;
  collect_symbols(formula, seen, names);
  return names;
}

bool mentions(const Formula& formula, const std::string& symbol) {
  return symbols_of(formula).contains(symbol);
}

std::optional<LinearForm> linear_form(const Formula& formula, const std::set<std::string>& variables) {
  if (formula.op() == Op::Symbol && variables.contains(formula.name())) {
    return LinearForm{{{formula.name(), 1}}, 0};
  }
  std::vector<LinearForm> parts;
  for (const Formula& operand : formula.operands()) {
    std::optional<LinearForm> part = linear_form(operand, variables);
    if (!part) return {};
    parts.push_back(std::move(*part));
  }
  const auto is_fixed = [](const LinearForm& part) { return part.coefficients.empty(); };
  LinearForm result;
  if (formula.op() == Op::Add || formula.op() == Op::Sub) {
    add_scaled(result, parts[0], 1);
    add_scaled(result, parts[1], formula.op() == Op::Add ? 1 : -1);
  } else if (formula.op() == Op::Mul && is_fixed(parts[1])) {
    add_scaled(result, parts[0], parts[1].offset);
  } else if (formula.op() == Op::Mul && is_fixed(parts[0])) {
    add_scaled(result, parts[1], parts[0].offset);
  } else if (std::ranges::all_of(parts, is_fixed)) {
    std::vector<Formula> offsets(parts.size());
    std::ranges::transform(parts, offsets.begin(), &LinearForm::offset);
    result.offset = parts.empty() ? formula : Formula::make(formula.op(), offsets);
  } else {
    return {};
  }
  return result;
}

}  // namespace runnel
