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

size_t arity(Op op);

/// A simpler formula equal to `op(operands)`, if a local rule finds one. `Formula::make` calls this.
/// The rules assume finite values and divisors other than zero.
std::optional<Formula> simplify_node(Op op, std::span<const Formula> operands);

/// A rewriter that replaces each step and kink by a differentiable curve, one rule per operator.
/// docs/method.md has the table. Larger `sharpness`, from 1 up, hugs the exact formula more closely;
/// pass a symbol to anneal it. Compared values must not be negative, as holds for counts and sizes.
Rewriter smoothing(const Formula& sharpness);

}  // namespace runnel
