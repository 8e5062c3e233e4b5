#include "engine/import/text/stages.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"
#include "engine/support/error.h"
#include "engine/tensor/element.h"
#include "engine/tensor/functions.h"
#include "engine/tensor/operators.h"
#include "engine/tensor/typing.h"

namespace runnel::text {
namespace {

using Kind = Expression::Kind;
/// The indices in scope, by their names in the file, outermost first.
using Scope = std::vector<std::pair<std::string, Axis>>;

const Axis* find_axis(const Scope& scope, const std::string& name) {
  const auto found = std::ranges::find(scope, name, &Scope::value_type::first);
  return found == scope.end() ? nullptr : &found->second;
}

std::vector<Axis> axes_of(std::span<const Scope::value_type> scope) {
  std::vector<Axis> axes;
  for (const auto& [name, axis] : scope) axes.push_back(axis);
  return axes;
}

Ranges ranges_of(const Scope& scope) { return Stage{{}, axes_of(scope)}.ranges(); }

bool uses(const Expression& e, const std::string& name) {
  return (e.kind == Kind::Name && e.name == name) ||
         std::ranges::any_of(e.operands, [&](const Expression& part) { return uses(part, name); });
}

const std::map<std::string, Op>& index_operators() {
  static const std::map<std::string, Op> operators{{"+", Op::Add},       {"-", Op::Sub}, {"*", Op::Mul},
                                                   {"//", Op::FloorDiv}, {"%", Op::Mod}, {"min", Op::Min},
                                                   {"max", Op::Max}};
  return operators;
}

Formula index_of(const Expression& e, const Meaning& meaning, const Scope& scope) {
  Formula result;
  if (e.kind == Kind::Number && e.number == std::floor(e.number)) {
    result = static_cast<double>(e.number);
  } else if (e.kind == Kind::Name) {
    const Axis* axis = find_axis(scope, e.name);
    if (axis == nullptr && !meaning.sizes.contains(e.name)) {
      fail(e.at, fmt::format("'{}' is neither an index nor a size", e.name));
    }
    result = axis != nullptr ? axis->symbol() : meaning.sizes.at(e.name).formula();
  } else if (e.kind == Kind::Call && index_operators().contains(e.name) && e.operands.size() == 2) {
    const Op op = index_operators().at(e.name);
    const Formula left = index_of(e.operands[0], meaning, scope);
    const Formula right = index_of(e.operands[1], meaning, scope);
    if ((op == Op::FloorDiv || op == Op::Mod) && !(symbols_of(right).empty() && bounds(right, {}).low > 0)) {
      fail(e.at, "an index can be divided by a positive size only");
    }
    result = Formula::make(op, {left, right});
  } else {
    fail(e.at, "an index or a size is made of whole numbers, with + - * // % min and max");
  }
  const Interval range = bounds(result, ranges_of(scope));
  if (std::max(-range.low, range.high) > kMaxElements) {
    fail(e.at, fmt::format("this is too large; the limit is {}", kMaxElements));
  }
  return result;
}

/// The type that a call such as `int32(x)` converts to.
std::optional<DataType> cast_in(const Expression& call) {
  const std::optional<DataType> type = type_named(call.name);
  return type && can_pass(*type) ? type : std::nullopt;
}

Value apply_function(const Expression& e, const std::vector<Value>& x) {
  using X = const std::vector<Value>&;
  static const std::map<std::string, std::pair<size_t, Value (*)(X)>> composed{
      {"<", {2, [](X v) { return less(v[0], v[1]); }}},
      {">", {2, [](X v) { return less(v[1], v[0]); }}},
      {"<=", {2, [](X v) { return less(v[0], v[1]) + equal(v[0], v[1]); }}},
      {">=", {2, [](X v) { return less(v[1], v[0]) + equal(v[0], v[1]); }}},
      {"==", {2, [](X v) { return equal(v[0], v[1]); }}},
      {"!=", {2, [](X v) { return Value(1) - equal(v[0], v[1]); }}},
      {"//", {2, [](X v) { return floor(v[0] / v[1]); }}},
      {"%", {2, [](X v) { return v[0] - floor(v[0] / v[1]) * v[1]; }}},
      {"^",
       {2,
        [](X v) {
          return v[1].op() == ValueOp::Constant && v[1].constant() == 2 && node_count(v[0]) < 64
                     ? v[0] * v[0]
                     : Value::make(ValueOp::Pow, v);
        }}},
      {"relu", {1, [](X v) { return max(v[0], 0); }}},
      {"gelu", {1, [](X v) { return gelu(v[0]); }}},
      {"log1p", {1, [](X v) { return log1p(v[0]); }}},
      {"rsqrt", {1, [](X v) { return Value(1) / sqrt(v[0]); }}},
      {"sigmoid", {1, [](X v) { return sigmoid(v[0]); }}},
      {"silu", {1, [](X v) { return v[0] * sigmoid(v[0]); }}}};
  const auto check_count = [&](size_t count) {
    if (x.size() != count) {
      fail(e.at,
           fmt::format("'{}' takes {} operand{}, not {}", e.name, count, count == 1 ? "" : "s", x.size()));
    }
  };
  if (composed.contains(e.name)) {
    check_count(composed.at(e.name).first);
    return composed.at(e.name).second(x);
  }
  if (const std::optional<DataType> type = cast_in(e)) {
    check_count(1);
    return Value::cast(*type, x[0]);
  }
  if (const ValueOp op = op_named(e.name).value_or(ValueOp::Gather); op != ValueOp::Gather) {
    check_count(arity_of(op));
    const bool negates =
        op == ValueOp::Mul && x[0].op() == ValueOp::Constant && x[1].op() == ValueOp::Constant;
    return negates ? Value(x[0].constant() * x[1].constant()) : Value::make(op, x);
  }
  if (e.name == "sum" || e.name == "mean")
    fail(e.at, fmt::format("a reduction reads {}(index; value)", e.name));
  std::set<std::string> known;
  for (const auto& [name, function] : composed) known.insert(name);
  for (const std::string_view name : op_names()) known.emplace(name);
  for (const TypeFacts& facts : data_types()) {
    if (can_pass(facts.type)) known.emplace(facts.name);
  }
  std::erase_if(known, [](const std::string& name) {
    return std::isalpha(name.front()) == 0 || op_named(name) == ValueOp::Gather;
  });
  fail(e.at, fmt::format("unknown function '{}'; the functions are {}", e.name, fmt::join(known, ", ")));
}

/// The value of a whole number of 64 bits, which may be spelt like `2^31 - 1`.
std::optional<Exact> whole_number_in(const Expression& e) {
  std::optional<Exact> number;
  if (e.kind == Kind::Number) number = e.number;
  if (e.kind == Kind::Call && e.operands.size() == 2) {
    const std::optional<Exact> a = whole_number_in(e.operands[0]), b = whole_number_in(e.operands[1]);
    if (!a || !b) return {};
    if (e.name == "+") number = *a + *b;
    if (e.name == "-") number = *a - *b;
    if (e.name == "*") number = *a * *b;
    if (e.name == "^") number = std::pow(*a, *b);
  }
  return number && *number == std::floor(*number) && std::abs(*number) <= 0x1p64 ? number : std::nullopt;
}

/// The least and the most among 0 and the finite numbers that go into `value`.
std::pair<Exact, Exact> numbers_within(const Value& value) {
  if (value.op() == ValueOp::Constant && std::isfinite(value.constant()))
    return std::minmax<Exact>({value.constant(), 0});
  Exact lowest = 0, highest = 0;
  if (value.op() == ValueOp::Less || value.op() == ValueOp::Equal) return {lowest, highest};
  for (const Value& operand : value.operands()) {
    const auto [low, high] = numbers_within(operand);
    lowest = value.op() == ValueOp::Add ? lowest + low : std::min(lowest, low);
    highest = value.op() == ValueOp::Add ? highest + high : std::max(highest, high);
  }
  return {lowest, highest};
}

/// `numbers` has no type of its own, and meets an integer of `type`. It gets a wider one if it needs that.
Value wide_enough(const Value& numbers, DataType type) {
  const auto [lowest, highest] = numbers_within(numbers);
  for (const DataType wide : {type, DataType::Int64, DataType::Uint64}) {
    if (nearest_in(wide, lowest) == lowest && nearest_in(wide, highest) == highest)
      return wide == type ? numbers : Value::cast(wide, numbers);
  }
  return to_float(numbers);
}

/// The quotient of two integers, rounded down, or else what that leaves.
Value floored_division(bool gives_rest, const Value& a, const Value& b) {
  const Value rest = Value::make(ValueOp::Mod, {a, b});
  const Value is_too_high = less(select(less(b, 0), Value(0) - rest, rest), 0);
  return gives_rest ? rest + is_too_high * b : quotient(a, b) - is_too_high;
}

/// Turns one expression into the stage that writes the tensor `name`.
class StageMaker {
 public:
  StageMaker(Meaning& meaning, Scope scope) : meaning_(meaning), scope_(std::move(scope)) {}

  void bind(const std::vector<Binding>& axes, const Expression& body) {
    for (const Binding& axis : axes) {
      if (find_axis(scope_, axis.name) != nullptr) {
        fail(axis.at, fmt::format("the index '{}' is in use already", axis.name));
      }
      meaning_.require_new(axis.at, axis.name);
      std::optional<Size> extent;
      if (!axis.sizes.empty()) extent = meaning_.size_of(axis.sizes.front());
      for (const bool padded_too : {false, true}) {
        if (!extent) infer_extent(axis.name, body, padded_too, extent);
      }
      if (!extent) {
        fail(axis.at, fmt::format("nothing gives the range of '{0}'; write it as {0} < SIZE", axis.name));
      }
      scope_.emplace_back(axis.name, Axis{plain_name(axis.name), *extent});
    }
  }

  Access make(Position at, const std::string& name, const Expression& body) {
    stage_.axes = axes_of(scope_);
    stage_.target = {name, operators::symbols(stage_.axes)};
    stage_.result = value_of(body);
    Shape shape;
    for (const Axis& axis : stage_.axes) shape.push_back(axis.extent);
    const bool is_cast = stage_.result.op() == ValueOp::Cast && body.kind == Kind::Call;
    meaning_.add_tensor(at, name, {shape, is_cast ? stage_.result.cast_type() : type_of(stage_.result)});
    meaning_.stages.push_back(stage_);
    return stage_.target;
  }

 private:
  std::optional<DataType> own_type_of(const Value& value) const {
    return own_type(value, [&](const Value& leaf) {
      return leaf.op() == ValueOp::Load ? meaning_.tensors.at(leaf.access().tensor).type
                                        : type_of(stage_.term);
    });
  }
  DataType type_of(const Value& value) const {
    return arithmetic_type(own_type_of(value).value_or(DataType::Float32));
  }
  Value as_float(const Value& value) const { return is_integer(type_of(value)) ? to_float(value) : value; }

  /// Keeps the numbers among the operands of an operation in `type` from stopping at the ends of that.
  void widen_numbers(std::span<Value> operands, DataType type) const {
    for (Value& operand : operands) {
      if (is_integer(type) && !own_type_of(operand)) operand = wide_enough(operand, arithmetic_type(type));
    }
  }

  /// Loops are named by an axis and a number, so an axis's own name has letters only.
  std::string plain_name(const std::string& name) {
    auto& names = meaning_.axis_names;
    if (names.contains(name)) return names.at(name);
    std::string plain = name;
    std::erase_if(plain, [](unsigned char letter) { return std::isalpha(letter) == 0; });
    while (plain.empty() ||
           std::ranges::any_of(names, [&](const auto& entry) { return entry.second == plain; })) {
      plain += "x";
    }
    return names[name] = plain;
  }

  void infer_extent(const std::string& axis, const Expression& e, bool padded_too,
                    std::optional<Size>& extent) const {
    if (e.kind == Kind::Padded && !padded_too) return;
    for (size_t d = 0; d < e.operands.size(); ++d) {
      const Expression& part = e.operands[d];
      infer_extent(axis, part, padded_too, extent);
      if (e.kind != Kind::Element || part.kind != Kind::Name || part.name != axis) continue;
      const Size size = shape_of(e)[d];
      if (extent && *extent != size) {
        fail(part.at, fmt::format("'{}' runs over {} here, but over {} before", axis, size, *extent));
      }
      extent = size;
    }
  }

  const Shape& shape_of(const Expression& e) const {
    if (!meaning_.tensors.contains(e.name)) fail(e.at, fmt::format("unknown name '{}'", e.name));
    const Shape& shape = meaning_.tensors.at(e.name).shape;
    if (shape.size() != e.operands.size()) {
      fail(e.at, fmt::format("'{}' has shape {}, so it takes {} indices, not {}", e.name, shape_text(shape),
                             shape.size(), e.operands.size()));
    }
    return shape;
  }

  Value element(const Expression& e, std::optional<float> fill) {
    const Shape shape = shape_of(e);
    std::vector<Formula> indices(shape.size());
    std::optional<size_t> looked_up;
    for (size_t d = 0; d < shape.size(); ++d) {
      const Expression& index = e.operands[d];
      if (index.kind == Kind::Element) {
        shape_of(index);
        if (looked_up || fill || !meaning_.inputs.contains(index.name) ||
            is_floating(meaning_.tensors.at(index.name).type)) {
          fail(index.at,
               "an element can take one index from a tensor, which must be an integer input, and then has no "
               "`else`");
        }
        looked_up = d;
        meaning_.lookups.push_back({index.name, shape[d]});
        continue;
      }
      indices[d] = index_of(index, meaning_, scope_);
      const Stage around{{}, axes_of(scope_)};
      if (!fill && !around.keeps_within(indices[d], shape[d])) {
        const Limits range = limits_of(indices[d], around.extents());
        fail(index.at,
             fmt::format("this index runs from {} to {}, and the size is {}; to pad, write {}[...] else 0",
                         Size(range.low), Size(range.high), shape[d], e.name));
      }
    }
    if (looked_up) return gather(e.name, indices, *looked_up, element(e.operands[*looked_up], {}));
    return fill ? load_or(*fill, e.name, indices) : load(e.name, indices);
  }

  // A stage has room for one reduction. One that is the same for many of its elements is computed apart.
  Value reduction(const Expression& e) {
    if (e.name != "sum" && e.name != "mean" && e.name != "max" && e.name != "min") {
      fail(e.at, fmt::format("unknown reduction '{}'; choose from sum, mean, max and min", e.name));
    }
    Scope used = scope_;
    std::erase_if(used, [&](const auto& entry) { return !uses(e, entry.first); });
    if (stage_.reduces() || used.size() < scope_.size()) {
      std::string name;
      for (size_t number = 1; name.empty() || meaning_.tensors.contains(name); ++number) {
        name = fmt::format("{}_{}{}_", stage_.target.tensor, e.name, number);
      }
      return Value::load(StageMaker(meaning_, used).make(e.at, name, e));
    }
    bind(e.axes, e.operands[0]);
    stage_.reduce_axes = axes_of(std::span(scope_).subspan(used.size()));
    stage_.reducer = e.name == "max" || e.name == "min" ? Reducer::Max : Reducer::Sum;
    const Value term = value_of(e.operands[0]);
    const auto ordered = [&](const Value& x) {
      return e.name != "min" ? x : is_integer(type_of(term)) ? complement(x) : x * -1;
    };
    stage_.term = e.name == "mean" ? as_float(term) : ordered(term);
    scope_ = used;
    if (e.name == "mean") return mean_of(stage_, false);
    return ordered(Value::reduced());
  }

  Value padded_element(const Expression& e) {
    const Value fill = value_of(e.operands[1]);
    const std::optional<Exact> whole = whole_number_in(e.operands[1]);
    if (!whole && fill.op() != ValueOp::Constant) fail(e.operands[1].at, "padding must be a number");
    const auto number = whole ? static_cast<float>(*whole) : fill.constant();
    Value read = element(e.operands[0], number);
    const Meaning::Entry& tensor = meaning_.tensors.at(read.access().tensor);
    if (is_floating(tensor.type) || (is_integer(tensor.type) && std::isinf(number)) ||
        nearest_in(tensor.type, number) == whole.value_or(number))
      return read;
    // The tensor's own type cannot hold the padding.
    Formula inside = 1;
    for (size_t d = 0; d < tensor.shape.size(); ++d)
      inside *= both(less(-1, read.access().indices[d]), less(read.access().indices[d], tensor.shape[d]));
    std::vector<Value> sides{read, fill};
    widen_numbers(sides, tensor.type);
    return select(Value::index(inside), sides[0], sides[1]);
  }

  bool is_made_of_indices(const Expression& e) const {
    if (e.kind == Kind::Name) return find_axis(scope_, e.name) != nullptr || meaning_.sizes.contains(e.name);
    if (e.kind != Kind::Call || !index_operators().contains(e.name)) return whole_number_in(e).has_value();
    return std::ranges::all_of(e.operands,
                               [&](const Expression& operand) { return is_made_of_indices(operand); });
  }

  std::vector<Value> operands_of(const Expression& call) {
    static const std::set<std::string> of_floats{"^", "gelu", "log1p", "sigmoid", "silu"};
    std::vector<Value> operands;
    operands.reserve(call.operands.size());
    for (const Expression& operand : call.operands)
      operands.push_back(of_floats.contains(call.name) ? as_float(value_of(operand)) : value_of(operand));
    if (operands.empty()) return operands;
    // A condition has no part in the result's type.
    const size_t first = operands.size() - std::min<size_t>(operands.size(), 2), last = operands.size() - 1;
    // Indices alone are divided as floats, which must not make a float of the integer that they meet.
    for (const auto& [one, other] : {std::pair{first, last}, std::pair{last, first}}) {
      if (own_type_of(operands[one]) && is_made_of_indices(call.operands[one]) &&
          is_integer(type_of(operands[other])))
        operands[one] = Value::cast(type_of(operands[other]), operands[one]);
    }
    widen_numbers(std::span(operands).subspan(first),
                  cast_in(call).value_or(type_of(operands[first] + operands[last])));
    return operands;
  }

  Value value_of(const Expression& e) {
    constexpr size_t kMaxExpressionSize = 4000;
    if (const std::optional<Exact> number = whole_number_in(e)) return Value::whole(*number);
    switch (e.kind) {
      case Kind::Number: return static_cast<float>(e.number);
      case Kind::Name:
        if (find_axis(scope_, e.name) != nullptr || meaning_.sizes.contains(e.name)) {
          return Value::index(index_of(e, meaning_, scope_));
        }
        return e.name == "inf" ? INFINITY : element(e, {});
      case Kind::Element: return element(e, {});
      case Kind::Reduction: return reduction(e);
      case Kind::Padded: return padded_element(e);
      case Kind::Call: break;
    }
    const std::vector<Value> operands = operands_of(e);
    const bool divides_integers =
        (e.name == "//" || e.name == "%") && is_integer(type_of(operands[0] + operands[1]));
    Value result = divides_integers ? floored_division(e.name == "%", operands[0], operands[1])
                                    : apply_function(e, operands);
    if (node_count(result) > kMaxExpressionSize) {
      fail(e.at, "this expression is too large; give some part of it a name");
    }
    return result;
  }

  Meaning& meaning_;
  Scope scope_;
  Stage stage_{};
};

}  // namespace

void Meaning::require_new(Position at, const std::string& name) const {
  if (sizes.contains(name) || tensors.contains(name) || name == "inf") {
    fail(at, fmt::format("'{}' has a meaning already", name));
  }
}

void Meaning::add_tensor(Position at, const std::string& name, Entry entry) {
  constexpr size_t kMaxDimensions = 12;
  require_new(at, name);
  if (entry.shape.size() > kMaxDimensions) {
    fail(at, fmt::format("a tensor may have {} dimensions at most", kMaxDimensions));
  }
  try {
    check_shape(entry.shape, fmt::format("'{}'", name));
  } catch (const InputError& error) {
    fail(at, error.what());
  }
  tensors[name] = std::move(entry);
}

Size Meaning::size_of(const Expression& expression, int64_t least) const {
  const Size size(index_of(expression, *this, {}));
  if (size.varies() ? !never_negative(size) : size < least)
    fail(expression.at,
         fmt::format("this size is {}, but must be at least {}", size, size.varies() ? 0 : least));
  return size;
}

void add_definition(const Definition& definition, Meaning& meaning) {
  StageMaker maker(meaning, {});
  maker.bind(definition.axes, definition.value);
  maker.make(definition.at, definition.name, definition.value);
}

}  // namespace runnel::text
