#include <algorithm>
#include <array>

#include "engine/formula/rewrite.h"

namespace runnel {
namespace {

using Operands = std::span<const Formula>;
using Result = std::optional<Formula>;

bool ends_in_constant(const Formula& formula, Op op) {
  return formula.op() == op && formula[1].is_constant();
}

Result fold_constants(Op op, Operands x) {
  if (!std::ranges::all_of(x, &Formula::is_constant)) return {};
  std::array<double, 3> values{};
  std::ranges::transform(x, values.begin(), &Formula::value);
  return apply(op, values[0], values[1], values[2]);
}

/// Moves constants of sums and products to the far right, where they meet and fold.
Result gather_constants(Op op, Operands x) {
  if (op == Op::Sub && x[1].is_constant()) return x[0] + -x[1].value();
  if (op != Op::Add && op != Op::Mul) return {};
  const auto join = [op](const Formula& a, const Formula& b) { return Formula::make(op, {a, b}); };
  if (x[0].is_constant()) return join(x[1], x[0]);
  if (ends_in_constant(x[0], op)) {
    return x[1].is_constant() ? join(x[0][0], join(x[0][1], x[1])) : join(join(x[0][0], x[1]), x[0][1]);
  }
  if (ends_in_constant(x[1], op)) return join(join(x[0], x[1][0]), x[1][1]);
  return {};
}

Result drop_identities(Op op, Operands x) {
  switch (op) {
    case Op::Xor:
    case Op::Add: return x[1].is(0) ? Result(x[0]) : Result();
    case Op::Mul:
      if (x[1].is(0)) return x[1];
      return x[1].is(1) ? Result(x[0]) : Result();
    // Rounded division is only ever applied to whole numbers.
    case Op::FloorDiv:
    case Op::CeilDiv:
    case Op::Div: return x[0].is(0) || x[1].is(1) ? Result(x[0]) : Result();
    case Op::Mod: return x[0].is(0) || x[1].is(1) ? Result(0) : Result();
    case Op::And: return x[0].is(0) || x[1].is(0) ? Result(0) : Result();
    case Op::Select: return x[0].is_constant() ? Result(x[x[0].is(0) ? 2 : 1]) : Result();
    default: return {};
  }
}

Result equal_operands(Op op, Operands x) {
  if (op == Op::Select) return x[1] == x[2] ? Result(x[1]) : Result();
  if (x.size() != 2 || x[0] != x[1]) return {};
  switch (op) {
    case Op::Min:
    case Op::Max: return x[0];
    case Op::Sub:
    case Op::Mod:
    case Op::Less: return 0;
    case Op::Div:
    case Op::FloorDiv:
    case Op::CeilDiv:
    case Op::Equal: return 1;
    default: return {};
  }
}

Result cancel_inverses(Op op, Operands x) {
  if (op == Op::Mul && x[1].op() == Op::Div && x[1][1] == x[0]) return x[1][0];
  if (op == Op::Mul && x[0].op() == Op::Div && x[0][1] == x[1]) return x[0][0];
  if (op == Op::Sub && x[0].op() == Op::Add && x[0][0] == x[1]) return x[0][1];
  if (op == Op::Sub && x[0].op() == Op::Add && x[0][1] == x[1]) return x[0][0];
  if (op == Op::Log && x[0].op() == Op::Exp) return x[0][0];
  return {};
}

constexpr std::array kRules{fold_constants, drop_identities, equal_operands, cancel_inverses,
                            gather_constants};

}  // namespace

std::optional<Formula> simplify_node(Op op, std::span<const Formula> operands) {
  for (const auto rule : kRules) {
    if (Result simpler = rule(op, operands)) return simpler;
  }
  return {};
}

}  // namespace runnel
