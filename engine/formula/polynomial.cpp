#include "engine/formula/polynomial.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/formula/interval.h"
#include "engine/formula/print.h"
#include "engine/formula/rewrite.h"
#include "engine/formula/size.h"

namespace runnel {
namespace {

/// A size, a symbol, or an operation that does not multiply out. Its text gives factors one order in every
/// run.
struct Atom {
  std::string text;
  Formula formula;

  bool operator==(const Atom& other) const { return formula == other.formula; }
  bool operator<(const Atom& other) const { return text < other.text; }
};
using Monomial = std::vector<Atom>;  ///< In order.

struct HighestFirst {
  bool operator()(const Monomial& a, const Monomial& b) const {
    return a.size() != b.size() ? a.size() > b.size() : a < b;
  }
};

struct Polynomial {
  std::map<Monomial, double, HighestFirst> terms;

  Polynomial() = default;
  explicit Polynomial(const Formula& formula) {
    if (formula.op() == Op::Add || formula.op() == Op::Sub) {
      *this = Polynomial(formula[0]);
      add(Polynomial(formula[1]), {}, formula.op() == Op::Add ? 1 : -1);
    } else if (formula.op() == Op::Mul) {
      const Polynomial left(formula[0]);
      for (const auto& [factors, number] : Polynomial(formula[1]).terms) add(left, factors, number);
    } else if (formula.is_constant()) {
      add({}, formula.value());
    } else {
      add({{to_string(formula), formula}}, 1);
    }
  }

  void add(const Monomial& factors, double number) {
    terms[factors] += number;
    if (terms[factors] == 0) terms.erase(factors);
  }
  /// Adds `other` times one term.
  void add(const Polynomial& other, const Monomial& factors, double number) {
    for (const auto& [own_factors, own_number] : other.terms) {
      Monomial all;
      std::merge(own_factors.begin(), own_factors.end(), factors.begin(), factors.end(),
                 std::back_inserter(all));
      add(all, own_number * number);
    }
  }

  Formula sum() const {
    Formula total = 0;
    for (const auto& [factors, number] : terms) {
      Formula term = 1;
      for (const Atom& factor : factors) term *= factor.formula;
      total = number < 0 && !total.is(0) ? total - term * -number : total + term * number;
    }
    return total;
  }
};

Formula floor_quotient(const Formula& a, const Formula& b) {
  const auto [quotient, rest] = divide_terms(a, b);
  if (rest.is(0)) return quotient;
  if (!b.is_constant() || b.value() < 0) return floor_div(a, b);
  // (x // c + k) // b is (x + k c) // (b c).
  const bool has_number = rest.op() == Op::Add && rest[1].is_constant();
  const Formula& inner = has_number ? rest[0] : rest;
  if (inner.op() == Op::FloorDiv && inner[1].is_constant() && inner[1].value() > 0)
    return quotient + floor_quotient(inner[0] + (has_number ? rest[1] : 0) * inner[1], b * inner[1]);
  return quotient + floor_div(rest, b);
}

/// One operation that is no sum or product, on operands in normal form.
Formula normal_form(Op op, std::span<const Formula> x) {
  const auto at_most = [](const Formula& a, const Formula& b) { return never_negative(b - a); };
  const auto below = [&](const Formula& a, const Formula& b) { return at_most(a + 1, b); };
  switch (op) {
    case Op::FloorDiv: return floor_quotient(x[0], x[1]);
    case Op::CeilDiv: return floor_quotient(x[0] + x[1] - 1, x[1]);
    case Op::Mod: return mod(divide_terms(x[0], x[1]).second, x[1]);
    case Op::Min: return at_most(x[0], x[1]) ? x[0] : at_most(x[1], x[0]) ? x[1] : min(x[0], x[1]);
    case Op::Max: return at_most(x[1], x[0]) ? x[0] : at_most(x[0], x[1]) ? x[1] : max(x[0], x[1]);
    case Op::Less: return below(x[0], x[1]) ? 1 : at_most(x[1], x[0]) ? 0 : less(x[0], x[1]);
    case Op::Equal:
      if (below(x[0], x[1]) || below(x[1], x[0])) return 0;
      return at_most(x[0], x[1]) && at_most(x[1], x[0]) ? 1 : equal(x[0], x[1]);
    default: return Formula::make(op, {x.begin(), x.end()});
  }
}

// Intervals are exact once each size is one number, so halving the widest range comes to an answer.
bool never_negative_in(const Formula& formula, const Ranges& box, int& halvings_left) {
  const Interval values = bounds(formula, box);
  if (values.low >= 0) return true;
  const auto [name, widest] =
      *std::ranges::max_element(box, {}, [](const auto& at) { return at.second.high - at.second.low; });
  if (values.high < 0 || widest.low == widest.high || halvings_left-- <= 0) return false;
  const double middle = std::floor(std::midpoint(widest.low, widest.high));
  return std::ranges::all_of(std::array<Interval, 2>{{{widest.low, middle}, {middle + 1, widest.high}}},
                             [&](Interval half) {
                               Ranges part = box;
                               part[name] = half;
                               return never_negative_in(formula, part, halvings_left);
                             });
}

Ranges ranges_below(const Bindings& extents) {
  Ranges ranges;
  for (const auto& [name, extent] : extents) ranges[name] = {0, std::max(bounds(extent, {}).high - 1, 0.0)};
  return ranges;
}

}  // namespace

Formula expanded(const Formula& formula) {
  if (formula.operands().empty()) return formula;
  Rewriter rewriter([](const Formula& node, std::span<const Formula> x) -> std::optional<Formula> {
    if (x.empty()) return {};
    Formula plain = Formula::make(node.op(), {x.begin(), x.end()});
    if (plain.is_constant()) return plain;
    const bool multiplies_out = node.op() == Op::Add || node.op() == Op::Sub || node.op() == Op::Mul;
    const Formula normal = Polynomial(multiplies_out ? plain : normal_form(node.op(), x)).sum();
    const Interval values = bounds(normal, {});
    return values.low == values.high ? values.low : normal;
  });
  return rewriter(formula);
}

std::pair<Formula, Formula> divide_terms(const Formula& a, const Formula& b) {
  const Polynomial divisor(b);
  if (divisor.terms.empty()) return {0, a};
  const auto& [leading, leading_number] = *divisor.terms.begin();
  Polynomial left(a), quotient, remainder;
  while (!left.terms.empty()) {
    const auto [factors, number] = *left.terms.begin();
    if (std::includes(factors.begin(), factors.end(), leading.begin(), leading.end())) {
      Monomial others;
      std::set_difference(factors.begin(), factors.end(), leading.begin(), leading.end(),
                          std::back_inserter(others));
      quotient.add(others, std::floor(number / leading_number));
      left.add(divisor, others, -std::floor(number / leading_number));
    }
    if (const auto rest = left.terms.extract(factors)) remainder.add(factors, rest.mapped());
  }
  return {quotient.sum(), remainder.sum()};
}

bool never_negative(const Formula& formula) {
  const Formula normal = Polynomial(formula).sum();
  if (bounds(normal, {}).low >= 0) return true;
  NamedSizes sizes;
  collect_sizes(normal, sizes);
  if (sizes.empty() || !symbols_of(normal).empty()) return false;
  Ranges box;
  for (const auto& [name, range] : sizes)
    box[size_key(name)] = {static_cast<double>(range.low), static_cast<double>(range.high)};
  int halvings_left = 20'000;
  return never_negative_in(normal, box, halvings_left);
}

Limits limits_of(const Formula& index, const Bindings& extents) {
  if (symbols_of(index).empty()) return {index, index};
  if (index.op() == Op::Symbol && extents.contains(index.name())) return {0, extents.at(index.name()) - 1};
  const Interval numbers = bounds(index, ranges_below(extents));
  if (!std::isfinite(numbers.low) || !std::isfinite(numbers.high) || index.operands().size() < 2)
    return {numbers.low, numbers.high};
  const Limits a = limits_of(index[0], extents), b = limits_of(index[1], extents);
  const auto both_ends = [&](const Limits& left, const Limits& right) {
    return Limits{Formula::make(index.op(), {left.low, right.low}),
                  Formula::make(index.op(), {left.high, right.high})};
  };
  switch (index.op()) {
    case Op::Add:
    case Op::Min:
    case Op::Max: return both_ends(a, b);
    case Op::Sub: return both_ends(a, {b.high, b.low});
    case Op::Mul:
      if (a.low == a.high && never_negative(a.low)) return both_ends(a, b);
      [[fallthrough]];
    case Op::FloorDiv:
    case Op::CeilDiv:
      if (b.low != b.high) break;
      if (never_negative(b.low)) return both_ends(a, b);
      if (never_negative(0 - b.low)) return both_ends({a.high, a.low}, b);
      break;
    case Op::Mod:
      if (never_negative(b.low)) return {numbers.low, min(b.high - 1, numbers.high)};
      break;
    case Op::Select: {
      const Limits c = limits_of(index[2], extents);
      return {min(b.low, c.low), max(b.high, c.high)};
    }
    default: break;
  }
  return {numbers.low, numbers.high};
}

bool is_within(const Formula& index, const Formula& size, const Bindings& extents) {
  const Interval numbers = bounds(index, ranges_below(extents));
  if (numbers.within(bounds(size, {}).low)) return true;
  if (!std::isfinite(numbers.high - numbers.low) || !(varies(size) || varies(index))) return false;
  const Limits limits = limits_of(index, extents);
  return never_negative(limits.low) && never_negative(size - 1 - limits.high);
}

}  // namespace runnel
