#include "engine/tensor/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "engine/support/error.h"
#include "engine/support/hash.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// The current value of each axis of a stage, in the order of `Stage::all_axes`; then the index of the
/// gather under way.
using Point = std::vector<double>;
using IndexFunction = std::function<double(Point&)>;
using Function = std::function<Exact(Point&)>;

IndexFunction compile_index(const Formula& formula, const std::vector<Axis>& axes) {
  if (formula.is_constant()) return [value = formula.value()](const Point&) { return value; };
  if (formula.op() == Op::Symbol) {
    const auto slot =
        static_cast<size_t>(std::ranges::find(axes, formula.name(), &Axis::name) - axes.begin());
    ensure(slot < axes.size() || formula.name() == kGathered, "an index uses an unknown axis");
    return [slot](const Point& point) { return point[slot]; };
  }
  std::vector<IndexFunction> x;
  for (const Formula& operand : formula.operands()) x.push_back(compile_index(operand, axes));
  return [op = formula.op(), x](Point& point) {
    return apply(op, x[0](point), x.size() > 1 ? x[1](point) : 0, x.size() > 2 ? x[2](point) : 0);
  };
}

double on_floats(ValueOp op, double a, double b) {
  switch (op) {
    case ValueOp::Add: return a + b;
    case ValueOp::Sub: return a - b;
    case ValueOp::Mul: return a * b;
    case ValueOp::Div: return a / b;

    case ValueOp::Mod: return std::fmod(a, b);
    case ValueOp::Pow: return std::pow(a, b);
    case ValueOp::Round: return std::nearbyint(a);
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

Exact on_integers(ValueOp op, Exact a, Exact b, DataType type) {
  const uint64_t x = bits_of(a), y = bits_of(b);
  const uint64_t size = bits_of(std::abs(a)), divisor = bits_of(std::abs(b));
  const auto with_sign = [&](bool is_negative, uint64_t bits) {
    return wrapped_in(type, is_negative ? 0 - bits : bits);
  };
  const bool is_shifted_out = y >= 8 * facts_of(type).bytes;
  switch (op) {
    case ValueOp::Add: return wrapped_in(type, x + y);
    case ValueOp::Sub: return wrapped_in(type, x - y);
    case ValueOp::Mul: return wrapped_in(type, x * y);
    case ValueOp::Quotient: return y == 0 ? 0 : with_sign((a < 0) != (b < 0), size / divisor);
    case ValueOp::Mod: return y == 0 ? 0 : with_sign(a < 0, size % divisor);
    case ValueOp::Abs: return wrapped_in(type, size);
    case ValueOp::BitAnd: return wrapped_in(type, x & y);
    case ValueOp::BitOr: return wrapped_in(type, x | y);
    case ValueOp::BitXor: return wrapped_in(type, x ^ y);
    case ValueOp::ShiftLeft: return is_shifted_out ? 0 : wrapped_in(type, x << y);
    case ValueOp::ShiftRight: return std::floor(std::ldexp(a, is_shifted_out ? -65 : -static_cast<int>(y)));
    default: return a;  // An integer needs no rounding.
  }
}

Exact calculate(ValueOp op, DataType type, Exact a, Exact b) {
  switch (op) {
    case ValueOp::Max: return a < b ? b : a;
    case ValueOp::Min: return b < a ? b : a;
    case ValueOp::Less: return a < b ? 1 : 0;
    case ValueOp::Equal: return a == b ? 1 : 0;
    default:
      return is_floating(type) ? on_floats(op, static_cast<double>(a), static_cast<double>(b))
                               : on_integers(op, a, b, type);
  }
}

/// Whether float32's own errors could carry `value` over a whole number.
bool is_near_whole(Exact value) {
  return std::abs(value - std::nearbyint(value)) < 1e-3 + 1e-5 * std::abs(value);
}

/// The largest relative error that a disturbed evaluation gives an operation. It is four times what one
/// rounding can do, and for a function more than twice what a kernel's approximation can.
double disturbance_of(ValueOp op) {
  constexpr double kRounding = 0x1p-24;
  switch (op) {
    case ValueOp::Max:
    case ValueOp::Min:
    case ValueOp::Less:
    case ValueOp::Equal:
    case ValueOp::Abs:
    case ValueOp::Floor:
    case ValueOp::Round:
    case ValueOp::Mod: return 0;
    default: return (is_basic_arithmetic(op) || op == ValueOp::Sqrt ? 4 : 16) * kRounding;
  }
}

/// The same for a term whose weights may be rounded: what TF32 can do to both factors.
constexpr double kRoundedTermDisturbance = 0x1p-10;

/// Equal values move alike, as they round alike.
Exact moved_at_random(Exact value, double most, uint64_t seed) {
  const uint64_t drawn = hash_combine(seed, std::bit_cast<uint64_t>(static_cast<double>(value)));
  const double share = static_cast<double>(static_cast<int64_t>(drawn)) * 0x1p-63;
  return value * (1 + most * share);
}

/// Outside float32's normal range it gives what float32 does.
Exact disturbed(Exact value, double most, uint64_t seed) {
  const auto nearest = static_cast<float>(value);
  return nearest == value || !std::isnormal(nearest) ? nearest : moved_at_random(value, most, seed);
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
  Evaluator(Computation computation, Reader reader, std::optional<uint64_t> rounding_seed)
      : computation_(std::move(computation)), reader_(std::move(reader)), rounding_seed_(rounding_seed) {
    for (const Stage& stage : computation_.stages) {
      const LeafTypes leaves = leaf_types(computation_.tensors, stage);
      const DataType reduces_in = reduction_type(computation_.tensors, stage);
      Compiled compiled{
          compile(with_types(stage.term, reduces_in, leaves), stage),
          compile(with_types(stage.result, computation_.tensor(stage.target.tensor).type, leaves), stage),
          reduces_in,
          Point(stage.all_axes().size() + 1),
          {},
          {}};
      const auto may_round = [&](const Access& read) {
        return computation_.tensor(read.tensor).leeway == Leeway::Round;
      };
      if (rounding_seed && std::ranges::any_of(loads_of(stage.term), may_round)) {
        compiled.term = [exact = compiled.term, seed = *rounding_seed](Point& point) {
          return moved_at_random(exact(point), kRoundedTermDisturbance, seed);
        };
      }
      const Shape& shape = computation_.tensor(stage.target.tensor).shape;
      for (const Axis& axis : stage.axes) {
        compiled.strides.push_back(
            std::max<int64_t>(stride_along(stage.target, shape, axis.name).value_or(1), 1));
      }
      stages_.push_back(std::move(compiled));
    }
  }

  Exact output(int64_t offset) {
    was_close_call_ = false;
    return compute(stages_.size() - 1, offset);
  }

  bool was_close_call() const { return was_close_call_; }

 private:
  struct Element {
    Exact value;
    bool was_close_call;
  };

  struct Compiled {
    Function term;
    Function result;
    DataType reduces_in;
    Point point;
    std::vector<int64_t> strides;  ///< Of the target, along each spatial axis.
    std::unordered_map<int64_t, Element> known;
    Exact reduced = 0;
  };

  Exact compute(size_t index, int64_t offset) {
    const Stage& stage = computation_.stages[index];
    Compiled& compiled = stages_[index];
    Point& point = compiled.point;
    for (size_t a = 0; a < stage.axes.size(); ++a) {
      const int64_t digit = offset / compiled.strides[a] % stage.axes[a].largest();
      point[a] = static_cast<double>(digit);
    }
    if (!stage.reduces()) return compiled.result(point);
    const ValueOp combine = stage.reducer == Reducer::Sum ? ValueOp::Add : ValueOp::Max;
    compiled.reduced = nearest_in(compiled.reduces_in, identity_of(stage.reducer));
    for (bool more = point_count(stage.reduce_axes) > 0; more; more = advance(point, stage)) {
      const Exact term = compiled.term(point);
      compiled.reduced =
          std::isnan(term) ? term : calculate(combine, compiled.reduces_in, compiled.reduced, term);
      if (rounding_seed_ && combine == ValueOp::Add && is_floating(compiled.reduces_in))
        compiled.reduced = disturbed(compiled.reduced, disturbance_of(combine), *rounding_seed_);
    }
    return compiled.result(point);
  }

  /// A close call in a temporary is one for each element that reads it.
  Exact remembered(size_t index, int64_t offset) {
    std::unordered_map<int64_t, Element>& known = stages_[index].known;
    auto found = known.find(offset);
    if (found == known.end()) {
      const bool earlier = std::exchange(was_close_call_, false);
      const Exact value = compute(index, offset);
      found = known.emplace(offset, Element{value, std::exchange(was_close_call_, earlier)}).first;
    }
    was_close_call_ |= found->second.was_close_call;
    return found->second.value;
  }

  std::function<Exact(int64_t)> source_of(const std::string& tensor) {
    const std::vector<Tensor> arguments = computation_.arguments();
    for (size_t a = 0; a < arguments.size(); ++a) {
      if (arguments[a].name == tensor) return [this, a](int64_t offset) { return reader_(a, offset); };
    }
    for (size_t s = 0; s < stages_.size(); ++s) {
      if (computation_.stages[s].target.tensor != tensor) continue;
      return [this, s](int64_t offset) { return remembered(s, offset); };
    }
    internal_error("nothing produces " + tensor);
  }

  Function compile_load(const Access& access, const Stage& stage) {
    std::vector<IndexFunction> indices;
    indices.reserve(access.indices.size());
    for (const Formula& index : access.indices) indices.push_back(compile_index(index, stage.all_axes()));
    return [indices, shape = numbers_in(computation_.tensor(access.tensor).shape),
            fill = nearest_in(computation_.tensor(access.tensor).type, access.fill),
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

  // Floats keep their double precision, unless they become 16-bit ones.
  Function compile_cast(const Function& operand, DataType from, DataType to) {
    if (is_floating(from) && is_floating(to) && !is_half(to)) return operand;
    return [=, this](Point& point) {
      const Exact value = operand(point);
      was_close_call_ |=
          is_floating(from) && is_integer(to) && value != std::floor(value) && is_near_whole(value);
      return converted(value, from, to);
    };
  }

  Function compile(const TypedValue& value, const Stage& stage) {
    std::vector<Function> x;
    x.reserve(value.operands.size());
    for (const TypedValue& operand : value.operands) x.push_back(compile(operand, stage));
    switch (value.op) {
      case ValueOp::Constant:
        return
            [constant = nearest_in(value.type, value.source.constant())](const Point&) { return constant; };
      case ValueOp::Index: return compile_index(value.source.formula(), stage.all_axes());
      case ValueOp::Load: return compile_load(value.source.access(), stage);
      case ValueOp::Reduced:
        return [this, own = stages_.size()](const Point&) { return stages_[own].reduced; };
      case ValueOp::Cast: return compile_cast(x[0], value.operands[0].type, value.type);
      case ValueOp::Select: return [x](Point& point) { return x[x[0](point) != 0 ? 1 : 2](point); };
      case ValueOp::Gather:
        return [x](Point& point) {
          const auto position = static_cast<double>(std::floor(x[1](point)));
          point.back() = position >= 0 && position <= kMaxElements ? position : -1;
          return x[0](point);
        };
      default: break;
    }
    // A product may or may not be rounded before it is added, so not even equal ones are sure to cancel.
    for (size_t side = 0; side < x.size() && (value.op == ValueOp::Add || value.op == ValueOp::Sub); ++side) {
      if (value.operands[side].op == ValueOp::Mul)
        x[side] = with_rounding(x[side], value.operands[side], 1 + side);
    }
    const auto operation = [this, op = value.op, type = value.type, x](Point& point) {
      const Exact first = x[0](point);
      was_close_call_ |= op == ValueOp::Round && is_near_whole(first + 0.5);
      return calculate(op, type, first, x.size() > 1 ? x[1](point) : 0);
    };
    return with_rounding(operation, value, 0);
  }

  /// Each `draw` disturbs a value in another way.
  Function with_rounding(const Function& exact, const TypedValue& value, uint64_t draw) const {
    const double most = disturbance_of(value.op);
    if (!rounding_seed_ || !is_floating(value.type) || most == 0) return exact;
    return [exact, most, seed = hash_combine(*rounding_seed_, draw)](Point& point) {
      return disturbed(exact(point), most, seed);
    };
  }

  Computation computation_;
  Reader reader_;
  std::optional<uint64_t> rounding_seed_;
  std::vector<Compiled> stages_;
  bool was_close_call_ = false;
};

Reference::Reference(const Computation& computation, Reader reader, std::optional<uint64_t> rounding_seed)
    : evaluator_(std::make_unique<Evaluator>(computation, std::move(reader), rounding_seed)) {}

Reference::~Reference() = default;

Exact Reference::at(int64_t output_offset) { return evaluator_->output(output_offset); }

bool Reference::was_close_call() const { return evaluator_->was_close_call(); }

std::vector<double> evaluate(const Computation& computation,
                             const std::vector<std::vector<float>>& arguments) {
  const auto read = [&](size_t argument, int64_t offset) {
    return arguments.at(argument).at(static_cast<size_t>(offset));
  };
  Reference reference(computation, read);
  std::vector<double> values(element_count(computation.output().shape));
  for (int64_t offset = 0; double& value : values) value = static_cast<double>(reference.at(offset++));
  return values;
}

}  // namespace runnel
