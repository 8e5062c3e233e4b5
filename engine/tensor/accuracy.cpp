#include "engine/tensor/accuracy.h"

namespace runnel {
namespace {

bool is_number(const Value& value, float number) {
  return value.op() == ValueOp::Constant && value.constant() == number;
}

/// The x of `x op number`, where the number may stand on either side unless the order matters.
std::optional<Value> beside_number(const Value& value, ValueOp op, float number) {
  if (value.op() != op) return {};
  if (is_number(value[1], number)) return value[0];
  const bool commutes = op == ValueOp::Add || op == ValueOp::Mul;
  return commutes && is_number(value[0], number) ? std::optional(value[1]) : std::nullopt;
}

/// `1 + sign * f`, for the odd functions that saturate at 1.
std::optional<Value> one_plus(const Value& f, float sign) {
  if (f.op() == ValueOp::Erf) return Value::make(ValueOp::Erfc, {sign > 0 ? f[0] * -1 : f[0]});
  if (f.op() == ValueOp::Tanh) return Value(2) / (exp(f[0] * (-2 * sign)) + 1);
  return {};
}

std::optional<Value> stable_form(const Value& value) {
  if (value.op() == ValueOp::Log) {
    const std::optional<Value> x = beside_number(value[0], ValueOp::Add, 1);
    return x ? std::optional(Value::make(ValueOp::Log1p, {*x})) : std::nullopt;
  }
  if (const std::optional<Value> f = beside_number(value, ValueOp::Add, 1)) return one_plus(*f, 1);
  if (value.op() == ValueOp::Sub && is_number(value[0], 1)) {
    if (value[1].op() != ValueOp::Exp) return one_plus(value[1], -1);
    return Value::make(ValueOp::Expm1, {value[1][0]}) * -1;
  }
  for (const auto& f : {beside_number(value, ValueOp::Sub, 1), beside_number(value, ValueOp::Add, -1)}) {
    if (f && f->op() == ValueOp::Exp) return Value::make(ValueOp::Expm1, {(*f)[0]});
  }
  return {};
}

/// Applies `rule` to each node, operands first. Gives nothing if it changed none.
std::optional<Value> rewritten(const Value& value,
                               const std::function<std::optional<Value>(const Value&)>& rule) {
  std::vector<Value> operands(value.operands().begin(), value.operands().end());
  bool changed = false;
  for (Value& operand : operands) {
    if (const std::optional<Value> other = rewritten(operand, rule)) {
      operand = *other;
      changed = true;
    }
  }
  if (!changed) return rule(value);
  const Value rebuilt = value.with_operands(std::move(operands));
  return rule(rebuilt).value_or(rebuilt);
}

std::optional<Value> with_mean_as_quotient(const Stage& stage) {
  if (!stage.reduces() || stage.reducer != Reducer::Sum) return {};
  const double terms = point_count(stage.reduce_axes);
  const Size count = element_count(shape_of(stage.reduce_axes));
  return rewritten(stage.result, [&](const Value& value) -> std::optional<Value> {
    if (count.varies()) {
      const bool divides = value.op() == ValueOp::Div && value[0].op() == ValueOp::Reduced &&
                           value[1].formula() == count.formula();
      return divides ? std::optional(value) : std::nullopt;
    }
    for (const auto& sum : {beside_number(value, ValueOp::Div, static_cast<float>(terms)),
                            beside_number(value, ValueOp::Mul, static_cast<float>(1 / terms))}) {
      if (sum && sum->op() == ValueOp::Reduced) return *sum / static_cast<float>(terms);
    }
    return {};
  });
}

}  // namespace

std::optional<Value> without_cancellation(const Value& value) { return rewritten(value, stable_form); }

bool takes_mean(const Stage& stage) { return with_mean_as_quotient(stage).has_value(); }

Stage made_accurate(Stage stage, bool exact_mean) {
  if (exact_mean) stage.result = with_mean_as_quotient(stage).value_or(stage.result);
  for (Value* part : {&stage.term, &stage.result}) *part = without_cancellation(*part).value_or(*part);
  return stage;
}

}  // namespace runnel
