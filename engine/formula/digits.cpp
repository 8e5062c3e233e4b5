#include "engine/formula/digits.h"

#include <algorithm>
#include <numeric>

#include "engine/formula/rewrite.h"

namespace runnel {
namespace {

/// A sum of whole multiples of other formulas, in the order in which they appear. The constant multiplies 1.
struct Terms {
  std::vector<std::pair<Formula, int64_t>> multiples;

  Terms() = default;
  explicit Terms(const Formula& sum) { add(sum, 1); }

  void add(const Formula& part, int64_t factor) {
    if (part.op() == Op::Add || part.op() == Op::Sub) {
      add(part[0], factor);
      add(part[1], part.op() == Op::Add ? factor : -factor);
    } else if (part.op() == Op::Mul && part[1].is_constant()) {
      add(part[0], factor * part[1].integer());
    } else if (part.is_constant() && !part.is(1)) {
      add(1, factor * part.integer());
    } else if (const auto known = std::ranges::find(multiples, part, &std::pair<Formula, int64_t>::first);
               known != multiples.end()) {
      known->second += factor;
      if (known->second == 0) multiples.erase(known);
    } else if (factor != 0) {
      multiples.emplace_back(part, factor);
    }
  }

  Formula sum() const {
    Formula total = 0;
    for (const auto& [part, factor] : multiples) total += part * factor;
    return total;
  }

  /// `high` and `low` such that the sum is `high * base + low`.
  std::pair<Formula, Formula> in_base(int64_t base) const {
    Terms high, low;
    for (const auto& [part, factor] : multiples) {
      const int64_t whole = part.is(1) || factor % base == 0 ? floor_div(factor, base).integer() : 0;
      high.add(part, whole);
      low.add(part, factor - whole * base);
    }
    return {high.sum(), low.sum()};
  }
};

/// The quotient and the remainder.
std::pair<Formula, Formula> divided(const Formula& number, int64_t divisor, const Ranges& ranges) {
  if (number.op() == Op::FloorDiv && number[1].is_constant() && number[1].value() > 0)
    return {floor_div(number[0], number[1] * divisor), mod(number, divisor)};
  const Terms terms(number);
  std::set<int64_t, std::greater<>> bases{divisor};
  for (const auto& [part, factor] : terms.multiples) bases.insert(std::gcd(factor, divisor));
  bases.erase(1);
  // A low part that stays below the base never carries, so only the high part need be divided.
  for (const int64_t base : bases) {
    const auto [high, low] = terms.in_base(base);
    if (!bounds(low, ranges).within(static_cast<double>(base))) continue;
    const auto [quotient, remainder] = divided(high, divisor / base, ranges);
    return {quotient, remainder * base + low};
  }
  const auto [high, low] = terms.in_base(divisor);
  if (bounds(low, ranges).low < 0) return {floor_div(number, divisor), mod(number, divisor)};
  return {high + floor_div(low, divisor), mod(low, divisor)};
}

/// Puts each remainder together again with its quotient, where the sum has both.
Formula rejoined(const Formula& sum, const Ranges& ranges) {
  Terms terms(sum);
  for (const auto& [part, factor] : Terms(terms).multiples) {
    if (part.op() != Op::Mod || !part[1].is_constant() || part[1].value() <= 0) continue;
    const Formula quotient = divided(part[0], part[1].integer(), ranges).first;
    if (std::ranges::count(terms.multiples, std::pair(quotient, factor * part[1].integer())) == 0) continue;
    terms.add(part[0] - part - quotient * part[1], factor);
    return rejoined(terms.sum(), ranges);
  }
  return terms.sum();
}

}  // namespace

Formula regrouped(const Formula& index, const Ranges& ranges) {
  Rewriter rewriter([&](const Formula& node, std::span<const Formula> x) -> std::optional<Formula> {
    if (node.op() == Op::Add || node.op() == Op::Sub || node.op() == Op::Mul)
      return rejoined(Formula::make(node.op(), {x[0], x[1]}), ranges);
    if ((node.op() != Op::FloorDiv && node.op() != Op::Mod) || !x[1].is_constant() || x[1].value() <= 0)
      return {};
    const auto [quotient, remainder] = divided(x[0], x[1].integer(), ranges);
    return node.op() == Op::Mod ? remainder : quotient;
  });
  return rewriter(index);
}

std::pair<Formula, Formula> split_terms(const Formula& index,
                                        const std::function<bool(const Formula&)>& is_first) {
  Terms first, others;
  for (const auto& [part, factor] : Terms(index).multiples)
    (is_first(part) ? first : others).add(part, factor);
  return {first.sum(), others.sum()};
}

bool is_aligned_run(const Formula& index, const std::string& lane, int64_t width) {
  const auto [high, low] = Terms(index).in_base(width);
  return low == Formula::symbol(lane) && !mentions(high, lane);
}

}  // namespace runnel
