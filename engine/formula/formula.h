#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace runnel {

/// `FloorDiv` rounds down and `CeilDiv` up, for either sign. `Mod` is what `FloorDiv` leaves.
/// `Less`, `Equal` and `And` give 0 or 1. `Select` is (condition, if true, if false). `Xor` joins the bits of
/// two indices that are not negative. A `Size` is a leaf: a named size, whose value comes only with each run.
enum class Op : uint8_t {
  Constant,
  Symbol,
  Add,
  Sub,
  Mul,
  Div,
  FloorDiv,
  CeilDiv,
  Mod,
  Min,
  Max,
  Less,
  Equal,
  And,
  Select,
  Log,
  Exp,
  Sqrt,
  Xor,
  Size
};

class Size;

/// Both ends are included.
struct SizeRange {
  int64_t low, high;

  bool operator==(const SizeRange&) const = default;
};

/// An immutable scalar formula over named symbols: a tensor index, a loop extent or a feature.
///
/// Formulas are interned, so `==` compares structure in constant time, and simplified as they are
/// built. Values are doubles, which hold every integer up to 2^53. Safe to share between threads.
class Formula {
 public:
  Formula() : Formula(0.0) {}
  Formula(double value);
  template <std::integral Integer>
  Formula(Integer value) : Formula(static_cast<double>(value)) {}

  Formula(const Size& size);

  static Formula symbol(const std::string& name);
  static Formula size(const std::string& name, SizeRange range);
  /// The simplified form of `op` applied to `operands`.
  static Formula make(Op op, std::vector<Formula> operands);

  Op op() const;
  bool is_constant() const { return op() == Op::Constant; }
  bool is(double constant) const { return is_constant() && value() == constant; }
  /// The value of a constant.
  double value() const;
  /// The value of a constant that is a whole number.
  int64_t integer() const;
  /// The name of a symbol or a size.
  const std::string& name() const;
  /// The values that a size takes.
  SizeRange range() const;
  /// Whether it mentions a size.
  friend bool varies(const Formula& formula);
  std::span<const Formula> operands() const;
  const Formula& operator[](size_t operand) const { return operands()[operand]; }

  bool operator==(const Formula& other) const = default;
  size_t hash() const { return std::hash<const Node*>{}(node_.get()); }

 private:
  struct Node;
  class Table;
  explicit Formula(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
  std::shared_ptr<const Node> node_;
};

/// Applies `op` to numbers; the one place that defines each operator.
double apply(Op op, double a, double b = 0, double c = 0);

inline Formula operator+(const Formula& a, const Formula& b) { return Formula::make(Op::Add, {a, b}); }
inline Formula operator-(const Formula& a, const Formula& b) { return Formula::make(Op::Sub, {a, b}); }
inline Formula operator*(const Formula& a, const Formula& b) { return Formula::make(Op::Mul, {a, b}); }
inline Formula operator/(const Formula& a, const Formula& b) { return Formula::make(Op::Div, {a, b}); }
inline Formula& operator+=(Formula& a, const Formula& b) { return a = a + b; }
inline Formula& operator*=(Formula& a, const Formula& b) { return a = a * b; }
inline Formula floor_div(const Formula& a, const Formula& b) { return Formula::make(Op::FloorDiv, {a, b}); }
inline Formula ceil_div(const Formula& a, const Formula& b) { return Formula::make(Op::CeilDiv, {a, b}); }
inline Formula mod(const Formula& a, const Formula& b) { return Formula::make(Op::Mod, {a, b}); }
inline Formula min(const Formula& a, const Formula& b) { return Formula::make(Op::Min, {a, b}); }
inline Formula max(const Formula& a, const Formula& b) { return Formula::make(Op::Max, {a, b}); }
inline Formula less(const Formula& a, const Formula& b) { return Formula::make(Op::Less, {a, b}); }
inline Formula equal(const Formula& a, const Formula& b) { return Formula::make(Op::Equal, {a, b}); }
inline Formula both(const Formula& a, const Formula& b) { return Formula::make(Op::And, {a, b}); }
inline Formula select(const Formula& condition, const Formula& yes, const Formula& no) {
  return Formula::make(Op::Select, {condition, yes, no});
}
inline Formula log(const Formula& a) { return Formula::make(Op::Log, {a}); }
inline Formula exp(const Formula& a) { return Formula::make(Op::Exp, {a}); }
inline Formula sqrt(const Formula& a) { return Formula::make(Op::Sqrt, {a}); }

Formula product(std::span<const Formula> factors);

/// Stands for a size in a list of symbols. Users name the sizes, so the name itself might be an axis's or a
/// knob's.
inline std::string size_key(const std::string& name) { return "size " + name; }

/// Symbol names to what replaces them.
using Bindings = std::map<std::string, Formula>;

}  // namespace runnel

template <>
struct std::hash<runnel::Formula> {
  size_t operator()(const runnel::Formula& formula) const { return formula.hash(); }
};
