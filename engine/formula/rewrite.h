#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include "engine/formula/formula.h"

namespace runnel {

/// Rebuilds formulas from the leaves up. Shared parts are rewritten once, across calls too.
class Rewriter {
 public:
  /// Given a node and its rewritten operands, returns the replacement, or nothing to keep the operator.
  using Rule = std::function<std::optional<Formula>(const Formula& node, std::span<const Formula> operands)>;

  explicit Rewriter(Rule rule) : rule_(std::move(rule)) {}
  Formula operator()(const Formula& formula);

 private:
  Rule rule_;
  std::unordered_map<Formula, Formula> done_;
};

/// A rewriter that replaces symbols, all at once. Symbols without a binding stay.
Rewriter substitution(Bindings bindings);
Formula substitute(const Formula& formula, const Bindings& bindings);

std::set<std::string> symbols_of(const Formula& formula);
bool mentions(const Formula& formula, const std::string& symbol);

/// `offset + sum of coefficient * variable`, where no coefficient mentions a variable.
struct LinearForm {
  std::map<std::string, Formula> coefficients;
  Formula offset;
};

/// `formula` as a linear form in `variables`, if it is one.
std::optional<LinearForm> linear_form(const Formula& formula, const std::set<std::string>& variables);

}  // namespace runnel
