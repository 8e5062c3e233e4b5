#include "engine/formula/tape.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "engine/formula/dual.h"
#include "engine/formula/smooth.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

/// Points run in groups this wide: enough to vectorise, few enough that a group's values stay in cache.
constexpr size_t kLanes = 8;

size_t group_count(size_t points) { return (points + kLanes - 1) / kLanes; }

/// The temporary tells the compiler that `lane` does not read what is being written.
template <class Lane>
void assign(double* target, Lane lane) {
  std::array<double, kLanes> result;
  for (size_t i = 0; i < kLanes; ++i) result[i] = lane(i);
  std::ranges::copy(result, target);
}

template <class Lane>
void accumulate(double* target, Lane lane) {
  assign(target, [&](size_t i) { return target[i] + lane(i); });
}

}  // namespace

class Tape::Compiler {
 public:
  Compiler(const std::vector<std::string>& inputs, std::vector<Instruction>& program) : program_(program) {
    for (const std::string& input : inputs) append(Formula::symbol(input), {.op = Op::Symbol, .moves = true});
  }

  uint32_t slot_of(const Formula& formula) {
    if (const auto found = slots_.find(formula); found != slots_.end()) return found->second;
    if (formula.op() == Op::Size) {
      const uint32_t slot = slot_of(Formula::symbol(size_key(formula.name())));
      program_[slot].moves = false;
      return slot;
    }
    if (formula.op() == Op::Symbol) internal_error("unbound symbol " + formula.name());
    if (formula.is_constant()) return append(formula, {.op = Op::Constant, .constant = formula.value()});
    std::array<uint32_t, 3> slots{};
    bool moves = false;
    for (size_t i = 0; i < formula.operands().size(); ++i) {
      slots[i] = slot_of(formula[i]);
      moves |= program_[slots[i]].moves;
    }
    return append(formula, {.op = formula.op(), .moves = moves, .a = slots[0], .b = slots[1], .c = slots[2]});
  }

 private:
  uint32_t append(const Formula& formula, const Instruction& instruction) {
    program_.push_back(instruction);
    return slots_[formula] = static_cast<uint32_t>(program_.size() - 1);
  }

  std::vector<Instruction>& program_;
  std::unordered_map<Formula, uint32_t> slots_;
};

Tape::Tape(const std::vector<std::string>& inputs, std::span<const Formula> outputs)
    : input_count_(inputs.size()) {
  Compiler compiler(inputs, instructions_);
  for (const Formula& output : outputs) outputs_.push_back(compiler.slot_of(output));
}

Matrix Tape::forward(const Matrix& points) const {
  Matrix results(points.rows(), outputs_.size());
  std::vector<double> values(size() * kLanes);
  for (size_t first = 0; first < points.rows(); first += kLanes) {
    forward_group(points, first, 0, values.data(), results);
  }
  return results;
}

Matrix Tape::forward(const Matrix& points, Trace& trace) const {
  Matrix results(points.rows(), outputs_.size());
  trace.values.resize(group_count(points.rows()) * size() * kLanes);
  for (size_t first = 0; first < points.rows(); first += kLanes) {
    forward_group(points, first, trace.sharpness, trace.values.data() + first * size(), results);
  }
  return results;
}

void Tape::forward_group(const Matrix& points, size_t first, double sharpness, double* values,
                         Matrix& results) const {
  ensure(points.columns() == input_count_, "a point needs one value for each input");
  const size_t live = std::min(kLanes, points.rows() - first);
  for (size_t slot = 0; slot < size(); ++slot) {
    const Instruction& step = instructions_[slot];
    double* out = values + slot * kLanes;
    const double* a = values + step.a * kLanes;
    const double* b = values + step.b * kLanes;
    const double* c = values + step.c * kLanes;
    if (sharpness > 0 && step.moves && smooth::has_curve(step.op)) {
      smooth::with_curve(step.op, [&](auto op) {
        assign(out, [&](size_t i) { return smooth::curve(op, a[i], b[i], c[i], sharpness); });
      });
      continue;
    }
    switch (step.op) {
      case Op::Symbol:
        assign(out, [&](size_t i) { return points(first + std::min(i, live - 1), slot); });
        break;
      case Op::Constant: assign(out, [&](size_t) { return step.constant; }); break;
      case Op::Add: assign(out, [&](size_t i) { return a[i] + b[i]; }); break;
      case Op::Sub: assign(out, [&](size_t i) { return a[i] - b[i]; }); break;
      case Op::Mul: assign(out, [&](size_t i) { return a[i] * b[i]; }); break;
      case Op::Div: assign(out, [&](size_t i) { return a[i] / b[i]; }); break;
      case Op::Sqrt: assign(out, [&](size_t i) { return std::sqrt(a[i]); }); break;
      case Op::Min: assign(out, [&](size_t i) { return std::min(a[i], b[i]); }); break;
      case Op::Max: assign(out, [&](size_t i) { return std::max(a[i], b[i]); }); break;
      case Op::Log: assign(out, [&](size_t i) { return std::log(a[i]); }); break;
      default: assign(out, [&](size_t i) { return apply(step.op, a[i], b[i], c[i]); });
    }
  }
  for (size_t i = 0; i < live; ++i) {
    for (size_t k = 0; k < outputs_.size(); ++k) results(first + i, k) = values[outputs_[k] * kLanes + i];
  }
}

Matrix Tape::backward(const Trace& trace, const Matrix& weights) const {
  ensure(weights.columns() == outputs_.size(), "a point needs one weight for each output");
  ensure(trace.values.size() == group_count(weights.rows()) * size() * kLanes,
         "the trace is of another pass");
  Matrix gradients(weights.rows(), input_count_);
  std::vector<double> adjoints(size() * kLanes);
  for (size_t first = 0; first < weights.rows(); first += kLanes) {
    const size_t live = std::min(kLanes, weights.rows() - first);
    if (first > 0) std::ranges::fill(adjoints, 0.0);
    for (size_t i = 0; i < live; ++i) {
      for (size_t k = 0; k < outputs_.size(); ++k) {
        adjoints[outputs_[k] * kLanes + i] += weights(first + i, k);
      }
    }
    backward_group(trace.sharpness, trace.values.data() + first * size(), adjoints.data());
    for (size_t i = 0; i < live; ++i) {
      for (size_t k = 0; k < input_count_; ++k) gradients(first + i, k) = adjoints[k * kLanes + i];
    }
  }
  return gradients;
}

void Tape::backward_group(double sharpness, const double* values, double* adjoints) const {
  for (size_t slot = size(); slot-- > input_count_;) {
    const Instruction& step = instructions_[slot];
    const double* out = values + slot * kLanes;
    const double* a = values + step.a * kLanes;
    const double* b = values + step.b * kLanes;
    const double* pull = adjoints + slot * kLanes;
    const auto send = [&](uint32_t operand, auto derivative) {
      accumulate(adjoints + operand * kLanes, [&](size_t i) { return pull[i] * derivative(i); });
    };
    if (!step.moves || std::all_of(pull, pull + kLanes, [](double each) { return each == 0; })) continue;
    if (sharpness > 0 && smooth::has_curve(step.op)) {
      const double* c = values + step.c * kLanes;
      std::array<std::array<double, 3>, kLanes> slopes{};
      smooth::with_curve(step.op, [&](auto op) {
        for (size_t i = 0; i < kLanes; ++i)
          slopes[i] =
              smooth::curve<Dual>(op, {a[i], {1, 0, 0}}, {b[i], {0, 1, 0}}, {c[i], {0, 0, 1}}, sharpness)
                  .slopes;
      });
      send(step.a, [&](size_t i) { return slopes[i][0]; });
      send(step.b, [&](size_t i) { return slopes[i][1]; });
      if (step.op == Op::Select) send(step.c, [&](size_t i) { return slopes[i][2]; });
      continue;
    }
    switch (step.op) {
      case Op::Add:
      case Op::Sub:
        send(step.a, [](size_t) { return 1.0; });
        send(step.b, [sign = step.op == Op::Add ? 1.0 : -1.0](size_t) { return sign; });
        break;
      case Op::Mul:
        send(step.a, [&](size_t i) { return b[i]; });
        send(step.b, [&](size_t i) { return a[i]; });
        break;
      case Op::Div:
        send(step.a, [&](size_t i) { return 1 / b[i]; });
        send(step.b, [&](size_t i) { return -out[i] / b[i]; });
        break;
      case Op::Min:
      case Op::Max:
        send(step.a, [&](size_t i) { return out[i] == a[i] ? 1.0 : 0.0; });
        send(step.b, [&](size_t i) { return out[i] == a[i] ? 0.0 : 1.0; });
        break;
      case Op::Select:
        send(step.b, [&](size_t i) { return a[i] != 0 ? 1.0 : 0.0; });
        send(step.c, [&](size_t i) { return a[i] != 0 ? 0.0 : 1.0; });
        break;
      case Op::Mod:
        send(step.a, [](size_t) { return 1.0; });
        send(step.b, [&](size_t i) { return -std::floor(a[i] / b[i]); });
        break;
      case Op::Log: send(step.a, [&](size_t i) { return 1 / a[i]; }); break;
      case Op::Exp: send(step.a, [&](size_t i) { return out[i]; }); break;
      case Op::Sqrt: send(step.a, [&](size_t i) { return 0.5 / out[i]; }); break;
      default: break;
    }
  }
}

}  // namespace runnel
