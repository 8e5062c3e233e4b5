#pragma once

#include <string>

#include "engine/loops/nest.h"

namespace runnel::cuda_codegen {

// Prefixes keep variables and buffers apart from each other and from C++'s keywords. A symbol that starts
// with a dollar sign is a number that a pass takes apart. It needs no prefix.
std::string variable_name(const std::string& symbol);

std::string buffer_name(const std::string& buffer);

/// The 16-bit floats are held as their bits.
std::string type_name(DataType type);

/// The nearest value of the type.
std::string literal(float value, DataType type);

/// Prints the formulas and values of a concrete nest as CUDA C++.
class ExpressionPrinter {
 public:
  explicit ExpressionPrinter(const LoopNest& nest) : nest_(nest) {}

  /// Known ranges let a rounded division print as a plain one.
  void declare(const std::string& symbol, const Formula& extent) {
    ranges_[symbol] = {0, at_largest(extent).value() - 1};
  }

  /// Says that the compiler unrolls the loop over `symbol`, which is then a number to it.
  void unroll(const std::string& symbol, bool is_unrolled);
  /// If `value` moves with an unrolled loop, it is printed in the place of `symbol`, and this gives true.
  bool inlines(const std::string& symbol, const Formula& value);

  std::string index(const Formula& formula) const { return index(simplified(formula), 0); }
  /// The element as something to assign to, without bounds checks.
  std::string element(const Access& access) const;
  std::string value(const TypedValue& value) const;
  /// The bounds checks of an access as one condition; empty if it has none.
  std::string condition(const Access& access) const;

 private:
  std::string index(const Formula& formula, int needed_precedence) const;
  std::string load(const Access& access) const;
  Formula simplified(const Formula& formula) const;

  const LoopNest& nest_;
  Ranges ranges_;
  std::set<std::string> unrolled_;
  Bindings inlined_;
};

/// The definitions of the helpers that `kernels` calls, and of no others.
std::string prelude_for(const std::string& kernels);

}  // namespace runnel::cuda_codegen
