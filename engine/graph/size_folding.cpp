#include "engine/graph/size_folding.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/formula/rewrite.h"

namespace runnel {
namespace {

constexpr int64_t kMaxFoldedSteps = 64;
constexpr int64_t kMaxDenominator = 1 << 10;

using Folded = std::optional<Fraction>;

Fraction fraction(const Formula& over, int64_t under = 1) {
  const Size numerator(over);
  const int64_t common = common_divisor(numerator, under);
  return {numerator / common, under / common};
}

/// A whole number stops at the ends of int64, as it does in a kernel.
Folded fraction_of(Exact number) {
  const Exact scaled = number * kMaxDenominator;
  if (!std::isfinite(number) || scaled != std::floor(scaled)) return {};
  if (number != std::floor(number)) return fraction(static_cast<double>(scaled), kMaxDenominator);
  return Fraction{static_cast<int64_t>(nearest_in(DataType::Int64, number))};
}

/// A formula is calculated in doubles here, and in 32 bits in a kernel. So only a fixed number may be larger,
/// such as the end of int64 that models write for "as far as it goes".
bool fits_a_formula(const Fraction& number) {
  return number.over.smallest() >= -kMaxElements && number.over.largest() <= kMaxElements;
}

/// Where an operand fits no formula. It lies beyond every value of one that does, so any of those values
/// decides a comparison.
Folded fold_large(const Value& value, const std::vector<Fraction>& x) {
  const auto number = [](const Fraction& at) { return static_cast<Exact>(at.over.largest()) / at.under; };
  const Exact a = number(x.front()), b = number(x.back());
  const bool are_fixed = std::ranges::none_of(x, [](const Fraction& at) { return at.over.varies(); });
  const auto if_exact = [&](Exact result) {
    return are_fixed && nearest_in(DataType::Int64, result) == result ? fraction_of(result) : std::nullopt;
  };
  switch (value.op()) {
    case ValueOp::Add: return if_exact(a + b);
    case ValueOp::Sub: return if_exact(a - b);
    case ValueOp::Mul: return if_exact(a * b);
    case ValueOp::Abs: return if_exact(std::abs(a));
    case ValueOp::Max: return x[a < b ? 1 : 0];
    case ValueOp::Min: return x[b < a ? 1 : 0];
    case ValueOp::Less: return fraction(a < b ? 1 : 0);
    case ValueOp::Equal: return fraction(a == b ? 1 : 0);
    case ValueOp::Select: return x[0].over.varies() ? std::nullopt : Folded(x[a != 0 ? 1 : 2]);
    case ValueOp::Cast: return value.cast_type() == DataType::Int64 ? Folded(x[0]) : std::nullopt;
    default: return {};
  }
}

Folded fold_operation(const Value& value, const std::vector<Fraction>& x) {
  int64_t under = 1;
  for (const Fraction& operand : x) under = std::max(under, operand.under);
  const auto scaled = [&](size_t at) {
    return at < x.size() ? x[at].over.formula() * (under / x[at].under) : 0;
  };
  const Formula a = scaled(0), b = scaled(1);
  // Rounding down is rounding toward zero only where nothing is negative.
  const bool divides_plainly =
      x.size() == 2 && under == 1 && x[0].over.smallest() >= 0 && x[1].over.smallest() > 0;
  switch (value.op()) {
    case ValueOp::Add: return fraction(a + b, under);
    case ValueOp::Sub: return fraction(a - b, under);
    case ValueOp::Mul: return fraction(a * b, under * under);
    case ValueOp::Max: return fraction(max(a, b), under);
    case ValueOp::Min: return fraction(min(a, b), under);
    case ValueOp::Abs: return fraction(max(a, 0 - a), under);
    case ValueOp::Less: return fraction(less(a, b));
    case ValueOp::Equal: return fraction(equal(a, b));
    case ValueOp::Floor: return fraction(floor_div(a, under));
    case ValueOp::Select: return fraction(select(Size(equal(a, 0)), scaled(2), b), under);
    case ValueOp::Quotient: return divides_plainly ? Folded(fraction(floor_div(a, b))) : std::nullopt;
    case ValueOp::Mod: return divides_plainly ? Folded(fraction(mod(a, b))) : std::nullopt;
    case ValueOp::Div:
      if (!b.is_constant() || b.value() < 1 || !std::has_single_bit(static_cast<uint64_t>(b.value())))
        return {};
      return fraction(a, b.integer());
    case ValueOp::Cast:
      if (value.cast_type() == DataType::Bool) return fraction(1 - equal(a, 0));
      return under == 1 || is_floating(value.cast_type()) ? Folded(x[0]) : std::nullopt;
    default: return {};
  }
}

bool holds_exactly(DataType type, const Fraction& number) {
  if (type == DataType::Int64) return number.under == 1;
  const auto low = static_cast<double>(number.over.smallest()),
             high = static_cast<double>(number.over.largest());
  if (is_floating(type))
    return !is_half(type) && number.under <= kMaxDenominator && std::max(-low, high) <= kMaxWholeFloat;
  return number.under == 1 && low >= facts_of(type).lowest && high <= facts_of(type).highest;
}

std::vector<Bindings> points_of(const std::vector<Axis>& axes, const Bindings& outer) {
  std::vector<Bindings> points{outer};
  for (const Axis& axis : axes) {
    for (const Bindings& point : std::exchange(points, {})) {
      for (int64_t at = 0; at < axis.extent; ++at) points.emplace_back(point)[axis.name] = at;
    }
  }
  return points;
}

class Folder {
 public:
  explicit Folder(const Computation& computation)
      : computation_(computation), stage_(computation.stages.front()) {}

  bool take_operands(const Edges& operands) {
    for (size_t a = 0; a < operands.size(); ++a) {
      std::vector<Folded>& elements = operands_[computation_.arguments()[a].name];
      const std::vector<Fraction>& sizes = operands[a].sizes();
      elements.assign(sizes.begin(), sizes.end());
      if (!sizes.empty()) continue;
      if (!operands[a].is_constant() || operands[a].elements() > kMaxFoldedSteps) return false;
      for (const Exact number :
           operands[a].graph->constant_of(operands[a].id).value().tensor().elements<Exact>()) {
        const bool is_beyond_int64 = operands[a].type() == DataType::Uint64 && number > INT64_MAX;
        elements.push_back(is_beyond_int64 ? std::nullopt : fraction_of(number));
      }
    }
    return true;
  }

  std::optional<std::vector<Fraction>> run(DataType type) {
    std::vector<Fraction> elements(element_count(computation_.output().shape));
    for (const Bindings& point : points_of(stage_.axes, {})) {
      const Value both = stage_.reducer == Reducer::Sum ? Value::reduced() + stage_.term
                                                        : max(Value::reduced(), stage_.term);
      for (const Value* step = &stage_.term; const Bindings& inner : points_of(stage_.reduce_axes, point))
        reduced_ = fold(*std::exchange(step, &both), inner);
      const Folded element = fold(stage_.result, point);
      if (!element || !holds_exactly(type, *element)) return {};
      elements.at(offset_of(stage_.target, point).value()) = *element;
    }
    return elements;
  }

 private:
  /// -1 outside the tensor, and nothing if it varies.
  std::optional<int64_t> offset_of(const Access& access, const Bindings& point) const {
    int64_t offset = 0;
    for (size_t d = 0; d < access.indices.size(); ++d) {
      const Formula index = substitute(access.indices[d], point);
      const int64_t size = computation_.tensor(access.tensor).shape[d];
      if (!index.is_constant()) return {};
      if (index.value() < 0 || index.integer() >= size) return -1;
      offset = offset * size + index.integer();
    }
    return offset;
  }

  Folded fold(const Value& value, Bindings point) const {
    if (value.op() == ValueOp::Constant) return fraction_of(value.constant());
    if (value.op() == ValueOp::Index) return fraction(substitute(value.formula(), point));
    if (value.op() == ValueOp::Reduced) return reduced_;
    if (value.op() == ValueOp::Load) {
      const std::optional<int64_t> offset = offset_of(value.access(), point);
      if (!offset) return {};
      return *offset < 0 ? fraction_of(value.access().fill) : operands_.at(value.access().tensor)[*offset];
    }
    if (value.op() == ValueOp::Gather) {
      const Folded position = fold(value[1], point);
      if (!position) return {};
      point[kGathered] = position->over / position->under;
      return fold(value[0], point);
    }
    std::vector<Fraction> operands;
    for (const Value& operand : value.operands()) {
      const Folded folded = fold(operand, point);
      if (!folded || folded->under > kMaxDenominator) return {};
      operands.push_back(*folded);
    }
    if (std::ranges::all_of(operands, fits_a_formula)) {
      Folded result = fold_operation(value, operands);
      if (!result || fits_a_formula(*result)) return result;
      if (result->over.varies() || !is_basic_arithmetic(value.op())) return {};
    }
    return fold_large(value, operands);
  }

  const Computation& computation_;
  const Stage& stage_;
  std::map<std::string, std::vector<Folded>> operands_;
  Folded reduced_;
};

}  // namespace

Edge add_sizes(Graph& graph, const Shape& shape, const std::vector<Fraction>& elements, DataType type) {
  if (std::ranges::none_of(elements, [](const Fraction& element) { return element.over.varies(); })) {
    std::vector<Exact> numbers;
    numbers.reserve(elements.size());
    for (const auto& [over, under] : elements) numbers.push_back(static_cast<Exact>(over) / under);
    return {&graph,
            graph.add_value({"constant", shape, type, Constant::held(HostTensor::of(shape, numbers, type))})};
  }
  const auto value_of = [](const Fraction& element) {
    const Value over =
        element.over.varies() ? Value::index(element.over) : Value::whole(element.over.largest());
    return element.under == 1 ? over : over / static_cast<float>(element.under);
  };
  const Computation listing =
      operators::tabulate({std::ssize(elements)}, {{"x", {}}}, [&](const Indices& at) {
        Value chosen = value_of(elements.back());
        for (size_t e = elements.size() - 1; e-- > 0;)
          chosen = select(Value::index(equal(at[0], e)), value_of(elements[e]), chosen);
        return Value::cast(type, chosen);
      });
  const Edge list = add_unfolded_node("sizes", listing, {add_constant(graph, {}, {0})}, type);
  graph.values[list.id].sizes = elements;
  return reshape(list, shape);
}

std::optional<Edge> fold_sizes(const Computation& computation, const Edges& operands, DataType type) {
  const std::vector<Axis> axes = computation.stages.front().all_axes();
  if (computation.stages.size() > 1 || varies(shape_of(axes)) || point_count(axes) > kMaxFoldedSteps)
    return {};
  Folder folder(computation);
  const std::optional<std::vector<Fraction>> elements =
      folder.take_operands(operands) ? folder.run(type) : std::nullopt;
  if (!elements) return {};
  return add_sizes(*operands.front().graph, computation.output().shape, *elements, type);
}

}  // namespace runnel
