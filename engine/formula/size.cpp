#include "engine/formula/size.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/formula/interval.h"
#include "engine/formula/polynomial.h"
#include "engine/formula/print.h"
#include "engine/formula/rewrite.h"

namespace runnel {
namespace {

/// Models write the ends of int64 for "as far as it goes".
int64_t saturated(double number) {
  return number >= 0x1p63 ? INT64_MAX : static_cast<int64_t>(std::max(number, -0x1p62));
}

SizeValues ends_of(const NamedSizes& sizes, int64_t SizeRange::* end) {
  SizeValues values;
  for (const auto& [name, range] : sizes) values[name] = range.*end;
  return values;
}

}  // namespace

Formula::Formula(const Size& size) : Formula(size.formula()) {}

Size::Size(const Formula& formula) {
  const Formula normal = expanded(formula);
  if (normal.is_constant()) {
    fixed_ = saturated(normal.value());
  } else {
    ensure(symbols_of(normal).empty(), "a size mentions a symbol");
    formula_ = normal;
  }
}

int64_t Size::largest() const { return formula_ ? saturated(bounds(*formula_, {}).high) : fixed_; }
int64_t Size::smallest() const { return formula_ ? saturated(bounds(*formula_, {}).low) : fixed_; }

int64_t Size::refuse() const {
  throw SizeVaries(fmt::format("it needs a fixed size where there is {}", to_string(formula())));
}

Size Size::combine(Op op, const Size& a, const Size& b) {
  if ((op == Op::FloorDiv || op == Op::Mod) && b == 0) throw InputError("it divides by a size of 0");
  if (a.varies() || b.varies()) return Size(Formula::make(op, {a, b}));
  switch (op) {
    case Op::Add: return a.fixed_ + b.fixed_;
    case Op::Sub: return a.fixed_ - b.fixed_;
    case Op::Mul: return a.fixed_ * b.fixed_;
    case Op::FloorDiv: return a.fixed_ / b.fixed_;
    case Op::Mod: return a.fixed_ % b.fixed_;
    case Op::Min: return std::min(a.fixed_, b.fixed_);
    default: return std::max(a.fixed_, b.fixed_);
  }
}

bool Size::is_less(const Size& a, const Size& b) {
  if (!a.varies() && !b.varies()) return a.fixed_ < b.fixed_;
  const Formula answer = expanded(less(a, b));
  if (answer.is_constant()) return answer.is(1);
  throw SizeVaries(fmt::format("it depends on whether {} is less than {}, which changes within the range",
                               to_string(a.formula()), to_string(b.formula())));
}

bool Size::is_equal(const Size& a, const Size& b) {
  if (!a.varies() || !b.varies()) return a.varies() == b.varies() && a.fixed_ == b.fixed_;
  return a.formula_ == b.formula_ || expanded(equal(a, b)).is(1);
}

int64_t common_divisor(const Size& size, int64_t number) {
  int64_t divisor = number;
  while (number % divisor != 0 || size % divisor != 0) --divisor;
  return divisor;
}

std::string to_string(const Size& size) {
  return size.varies() ? "(" + to_string(size.formula()) + ")" : std::to_string(size.largest());
}

std::string sizes_text(const SizeValues& values) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : values) parts.push_back(fmt::format("{} = {}", name, value));
  return fmt::format("{}", fmt::join(parts, ", "));
}

void collect_sizes(const Formula& formula, NamedSizes& sizes) {
  if (formula.op() == Op::Size) sizes[formula.name()] = formula.range();
  for (const Formula& operand : formula.operands()) {
    if (varies(operand)) collect_sizes(operand, sizes);
  }
}

SizeValues smallest_of(const NamedSizes& sizes) { return ends_of(sizes, &SizeRange::low); }
SizeValues largest_of(const NamedSizes& sizes) { return ends_of(sizes, &SizeRange::high); }

SizeValues restricted(const SizeValues& values, const NamedSizes& sizes) {
  SizeValues own;
  for (const auto& [name, range] : sizes) own[name] = values.at(name);
  return own;
}

Formula at_largest(const Formula& formula) {
  if (!varies(formula)) return formula;
  if (symbols_of(formula).empty()) return bounds(formula, {}).high;
  std::vector<Formula> operands;
  std::ranges::transform(formula.operands(), std::back_inserter(operands), at_largest);
  return Formula::make(formula.op(), operands);
}

bool always_divides(const Formula& part, const Formula& whole) {
  return (varies(whole) ? expanded(mod(whole, part)) : mod(whole, part)).is(0);
}

Formula at_sizes(const Formula& formula, const SizeValues& values) {
  if (!varies(formula)) return formula;
  return Rewriter([&](const Formula& node, auto) -> std::optional<Formula> {
    if (node.op() != Op::Size || !values.contains(node.name())) return {};
    return values.at(node.name());
  })(formula);
}

}  // namespace runnel
