#include "engine/tensor/reference.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "engine/support/error.h"

namespace runnel {
namespace {

/// The current value of each axis of a stage, in the order of `Stage::all_axes`; then the index of the
/// gather under way; then the reduced value.
using Point = std::vector<double>;
using Function = std::function<double(Point&)>;

Function compile_index(const Formula& formula, const std::vector<Axis>& axes) {
  if (formula.is_constant()) return [value = formula.value()](const Point&) { return value; };
  if (formula.op() == Op::Symbol) {
    const auto slot =
        static_cast<size_t>(std::ranges::find(axes, formula.name(), &Axis::name) - axes.begin());
    ensure(slot < axes.size() || formula.name() == kGathered, "an index uses an unknown axis");
    return [slot](const Point& point) { return point[slot]; };
  }
  std::vector<Function> x;
  for (const Formula& operand : formula.operands()) x.push_back(compile_index(operand, axes));
  return [op = formula.op(), x](Point& point) {
    return apply(op, x[0](point), x.size() > 1 ? x[1](point) : 0, x.size() > 2 ? x[2](point) : 0);
  };
}

double calculate(ValueOp op, double a, double b, double c = 0) {
  switch (op) {
    case ValueOp::Add: return a + b;
    case ValueOp::Sub: return a - b;
    case ValueOp::Mul: return a * b;
    case ValueOp::Div: return a / b;
    case ValueOp::Max: return a < b ? b : a;
    case ValueOp::Min: return b < a ? b : a;
    case ValueOp::Less: return a < b ? 1 : 0;
    case ValueOp::Equal: return a == b ? 1 : 0;
    case ValueOp::Mod: return std::fmod(a, b);
    case ValueOp::Pow: return std::pow(a, b);
    case ValueOp::Select: return a != 0 ? b : c;
    case ValueOp::Abs: return std::abs(a);
    case ValueOp::Floor: return std::floor(a);
    case ValueOp::Log: return std::log(a);
    case ValueOp::Sin: return std::sin(a);
    case ValueOp::Cos: return std::cos(a);
    case ValueOp::Tanh: return std::tanh(a);
    case ValueOp::Erf: return std::erf(a);
    case ValueOp::Erfc: return std::erfc(a);
    case ValueOp::Expm1: return std::expm1(a);
    case ValueOp::Log1p: return std::log1p(a);
    case ValueOp::Exp: return std::exp(a);
    case ValueOp::Sqrt: return std::sqrt(a);
    default: internal_error("a leaf has no operands");
  }
}

/// Steps the reduction axes like an odometer. Returns false after the last point.
bool advance(Point& point, const Stage& stage) {
  for (size_t r = stage.reduce_axes.size(); r-- > 0;) {
    double& value = point[stage.axes.size() + r];
    if (++value < static_cast<double>(stage.reduce_axes[r].extent)) return true;
    value = 0;
  }
  return false;
}

}  // namespace

class Reference::Evaluator {
 public:
  Evaluator(Computation computation, Reader reader)
      : computation_(std::move(computation)), reader_(std::move(reader)) {
    for (const Stage& stage : computation_.stages) {
      Compiled compiled{compile(stage.term, stage),
                        compile(stage.result, stage),
                        Point(stage.all_axes().size() + 2),
                        {},
                        {}};
      const Shape& shape = computation_.tensor(stage.target.tensor).shape;
      for (const Axis& axis : stage.axes) {
        compiled.strides.push_back(
            std::max<int64_t>(stride_along(stage.target, shape, axis.name).value_or(1), 1));
      }
      stages_.push_back(std::move(compiled));
    }
  }

  double output(int64_t offset) { return compute(stages_.size() - 1, offset); }

 private:
  struct Compiled {
    Function term;
    Function result;
    Point point;
    Shape strides;  ///< Of the target, along each spatial axis.
    std::unordered_map<int64_t, double> known;
  };

  double compute(size_t index, int64_t offset) {
    const Stage& stage = computation_.stages[index];
    Compiled& compiled = stages_[index];
    Point& point = compiled.point;
    for (size_t a = 0; a < stage.axes.size(); ++a) {
      const int64_t digit = offset / compiled.strides[a] % stage.axes[a].extent;
      point[a] = static_cast<double>(digit);
    }
    if (!stage.reduces()) return compiled.result(point);
    const ValueOp combine = stage.reducer == Reducer::Sum ? ValueOp::Add : ValueOp::Max;
    point.back() = identity_of(stage.reducer);
    do {
      const double term = compiled.term(point);
      point.back() = std::isnan(term) ? term : calculate(combine, point.back(), term);
    } while (advance(point, stage));
    return compiled.result(point);
  }

  std::function<double(int64_t)> source_of(const std::string& tensor) {
    const std::vector<Tensor> arguments = computation_.arguments();
    for (size_t a = 0; a < arguments.size(); ++a) {
      if (arguments[a].name == tensor) return [this, a](int64_t offset) { return reader_(a, offset); };
    }
    for (size_t s = 0; s < stages_.size(); ++s) {
      if (computation_.stages[s].target.tensor != tensor) continue;
      return [this, s](int64_t offset) {
        const auto found = stages_[s].known.find(offset);
        return found != stages_[s].known.end() ? found->second
                                               : stages_[s].known[offset] = compute(s, offset);
      };
    }
    internal_error("nothing produces " + tensor);
  }

  Function compile_load(const Access& access, const Stage& stage) {
    std::vector<Function> indices;
    indices.reserve(access.indices.size());
    for (const Formula& index : access.indices) indices.push_back(compile_index(index, stage.all_axes()));
    return [indices, shape = computation_.tensor(access.tensor).shape, fill = double{access.fill},
            source = source_of(access.tensor)](Point& point) {
      int64_t offset = 0;
      for (size_t d = 0; d < shape.size(); ++d) {
        const auto index = static_cast<int64_t>(indices[d](point));
        if (index < 0 || index >= shape[d]) return fill;
        offset = offset * shape[d] + index;
      }
      return source(offset);
    };
  }

  Function compile(const Value& value, const Stage& stage) {
    switch (value.op()) {
      case ValueOp::Constant: return [constant = double{value.constant()}](const Point&) { return constant; };
      case ValueOp::Index: return compile_index(value.formula(), stage.all_axes());
      case ValueOp::Load: return compile_load(value.access(), stage);
      case ValueOp::Reduced: return [](const Point& point) { return point.back(); };
      default: break;
    }
    std::vector<Function> x;
    for (const Value& operand : value.operands()) x.push_back(compile(operand, stage));
    if (value.op() == ValueOp::Gather) {
      return [x](Point& point) {
        const double position = std::floor(x[1](point));
        point[point.size() - 2] = position >= 0 && position <= kMaxElements ? position : -1;
        return x[0](point);
      };
    }
    return [op = value.op(), x](Point& point) {
      return calculate(op, x[0](point), x.size() > 1 ? x[1](point) : 0, x.size() > 2 ? x[2](point) : 0);
    };
  }

  Computation computation_;
  Reader reader_;
  std::vector<Compiled> stages_;
};

Reference::Reference(const Computation& computation, Reader reader)
    : evaluator_(std::make_unique<Evaluator>(computation, std::move(reader))),
      output_size_(element_count(computation.output().shape)) {}

Reference::~Reference() = default;

double Reference::at(int64_t output_offset) { return evaluator_->output(output_offset); }

std::vector<double> Reference::all() {
  std::vector<double> values(static_cast<size_t>(output_size_));
  for (size_t offset = 0; offset < values.size(); ++offset) values[offset] = at(static_cast<int64_t>(offset));
  return values;
}

std::vector<double> evaluate(const Computation& computation,
                             const std::vector<std::vector<float>>& arguments) {
  const auto read = [&](size_t argument, int64_t offset) {
    return arguments.at(argument).at(static_cast<size_t>(offset));
  };
  return Reference(computation, read).all();
}

}  // namespace runnel
