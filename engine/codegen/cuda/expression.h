#pragma once

#include "engine/loops/nest.h"

namespace runnel::cuda_codegen {

// Prefixes keep variables and buffers apart from each other and from C++'s keywords.
std::string variable_name(const std::string& symbol);
std::string buffer_name(const std::string& buffer);

/// Prints the formulas and values of a concrete nest as CUDA C++.
class ExpressionPrinter {
 public:
  explicit ExpressionPrinter(const LoopNest& nest) : nest_(nest) {}

  /// Known ranges let a rounded division print as a plain one.
  void declare(const Counter& counter) { ranges_[counter.var] = {0, counter.extent.value() - 1}; }

  std::string index(const Formula& formula) const { return index(formula, 0); }
  /// The element as something to assign to, without bounds checks.
  std::string element(const Access& access) const;
  std::string value(const Value& value) const;
  /// The bounds checks of an access as one condition; empty if it has none.
  std::string condition(const Access& access) const;

 private:
  std::string index(const Formula& formula, int needed_precedence) const;
  std::string load(const Access& access) const;
  bool is_double(const Value& value) const;

  const LoopNest& nest_;
  Ranges ranges_;
};

}  // namespace runnel::cuda_codegen
