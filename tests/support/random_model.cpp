#include "tests/support/random_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cfloat>
#include <cmath>
#include <ranges>

namespace runnel::testing {
namespace {

constexpr size_t kStepsInModel = 8;
constexpr int64_t kMaxElementsInModel = 30000;
constexpr int64_t kInputBound = 3;

/// The type holds each whole number up to this size.
double exact_reach(DataType type) {
  return is_floating(type) ? std::ldexp(1, facts_of(type).precision) : facts_of(type).highest;
}

bool is_signed_number(DataType type) { return facts_of(type).lowest < 0; }

onnx_text::Attribute axis_attribute(int64_t axis) { return onnx_text::whole("axis", static_cast<int>(axis)); }

}  // namespace

RandomModel::RandomModel(uint64_t seed, std::filesystem::path file)
    : seed_(seed), random_(seed), file_(std::move(file)) {
  using enum DataType;
  const Size n(Formula::size("n", workload().dimensions.at("n").range)),
      m(Formula::size("m", workload().dimensions.at("m").range));
  inputs_ = {{"a",
              opens_with_attention() ? Float32 : one_of({Float32, Float16, Bfloat16}),
              kInputBound,
              true,
              {2, n, 8}},
             {"b", one_of({Int8, Int32, Int64, Float32}), kInputBound, true, {m, 3, n}},
             {"shown", Bool, 1, true, {1, 1, n}}};
  for (const Item& input : items_ = inputs_) {
    std::vector<std::string> dimensions;
    for (const Size& size : input.shape)
      dimensions.push_back(size.varies() ? size.formula().name() : to_string(size));
    draft_.text += onnx_text::open_input(input.name, dimensions, input.type);
    draft_.description +=
        fmt::format("{}: {} {}\n", input.name, facts_of(input.type).name, shape_text(input.shape));
  }
  items_.pop_back();
  while (steps_.size() < kStepsInModel) try_step();
  has_halves_ = std::ranges::any_of(items_, is_half, &Item::type);
  const std::string earlier = items_[items_.size() - between(2, kStepsInModel)].name;
  draft_.description += fmt::format("outputs: {}, {}", items_.back().name, earlier);
  onnx_text::save(file_, draft_.text + onnx_text::node("Identity", {items_.back().name}, "y") +
                             fmt::format("output {{ name: '{}' }}", earlier));
}

const std::map<std::string, RandomModel::Step>& RandomModel::table_of_steps() {
  using Self = RandomModel;
  static const std::map<std::string, Step> table{{"arithmetic", &Self::arithmetic},
                                                 {"attend", &Self::attend},
                                                 {"cast", &Self::cast},
                                                 {"concat", &Self::concat},
                                                 {"mask", &Self::mask},
                                                 {"normalize", &Self::normalize},
                                                 {"pad", &Self::pad},
                                                 {"positions", &Self::positions},
                                                 {"product", &Self::product},
                                                 {"reduce", &Self::reduce},
                                                 {"reshape", &Self::reshape},
                                                 {"scan", &Self::scan},
                                                 {"slice", &Self::slice},
                                                 {"transpose", &Self::transpose},
                                                 {"window", &Self::window}};
  return table;
}

std::vector<std::string> RandomModel::kinds_of_step() {
  const auto names = std::views::keys(table_of_steps());
  return {names.begin(), names.end()};
}

std::vector<SizeValues> RandomModel::sizes_to_run() {
  std::vector<SizeValues> points;
  for (const auto& [n, m] : {std::pair{0, 3}, {1, 1}, {67, 2}, {2, 0}, {7, 5}, {0, 0}, {3, 1}})
    points.push_back({{"n", n}, {"m", m}});
  return points;
}

Workload RandomModel::workload() const { return {file_, parse_dimensions({"n=0..67", "m=0..5"})}; }

std::vector<HostTensor> RandomModel::inputs_at(const SizeValues& sizes) const {
  std::mt19937_64 random(seed_);
  std::vector<HostTensor> tensors;
  for (const Item& input : inputs_) {
    const Shape shape = at_sizes(input.shape, sizes);
    std::vector<int64_t> values(element_count(shape));
    for (int64_t& value : values)
      value = static_cast<int64_t>(random() % (2 * kInputBound + 1)) - kInputBound;
    tensors.push_back(HostTensor::of(shape, values, input.type));
  }
  return tensors;
}

// The importer works out the new shape. A step that it refuses over the ranges is taken back.
void RandomModel::try_step() {
  const bool must_attend = steps_.empty() && opens_with_attention();
  const auto& [kind, step] =
      must_attend ? *table_of_steps().find("attend")
                  : *std::next(table_of_steps().begin(), between(0, std::ssize(table_of_steps()) - 1));
  const Draft before = draft_;
  const int64_t last = std::ssize(items_) - 1;
  const int64_t source = steps_.empty() || between(0, 5) == 0 ? between(0, last) : last;
  Result made = (this->*step)(items_[must_attend ? 0 : source]);
  if (made && (!is_floating(made->type) || made->bound <= exact_reach(made->type))) {
    onnx_text::save(file_, draft_.text + onnx_text::node("Identity", {made->name}, "y"));
    try {
      GivenInputs none;
      const Graph graph = load_graph(workload(), none);
      made->shape = graph.values[graph.outputs.front()].shape;
      made->is_exact &= made->bound <= exact_reach(made->type);
      if (const int64_t elements = element_count(made->shape).largest();
          elements > 0 && elements <= kMaxElementsInModel) {
        items_.push_back(*made);
        return steps_.push_back(kind);
      }
    } catch (const InputError&) {
      made.reset();
    }
  }
  draft_ = before;
}

int64_t RandomModel::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
}

int64_t RandomModel::axis_of(const Item& x) {
  const int64_t axis = between(0, 2);
  return x.shape[axis].varies() ? axis : between(0, 2);
}

std::string RandomModel::add(const std::string& type, const std::vector<std::string>& inputs,
                             const onnx_text::Attributes& attributes) {
  std::string name = fmt::format("t{}", draft_.names++);
  draft_.text += onnx_text::node(type, inputs, name, attributes);
  draft_.description += fmt::format("{} = {}({})", name, type, fmt::join(inputs, ", "));
  for (const auto& [attribute, value] : attributes)
    draft_.description += fmt::format(" {} ={}", attribute, value.substr(value.rfind(':') + 1));
  draft_.description += "\n";
  return name;
}

std::string RandomModel::numbers(const Shape& shape, const std::vector<Exact>& values, DataType type) {
  std::string name = values.size() > 6 ? fmt::format("w{}", draft_.names++)
                                       : fmt::format("c{}[{:.19g}]", draft_.names++, fmt::join(values, " "));
  draft_.text += onnx_text::constant(name, HostTensor::of(shape, values, type));
  return name;
}

std::string RandomModel::weights(const Shape& shape, DataType type) {
  std::vector<Exact> values(element_count(shape));
  for (Exact& value : values) value = between(-1, 1);
  return numbers(shape, values, type);
}

std::string RandomModel::length_of(const std::string& x, int64_t axis) {
  return add("Gather", {add("Shape", {x}), numbers({1}, {static_cast<Exact>(axis)})});
}

std::string RandomModel::converted(const std::string& x, DataType type) {
  return add("Cast", {x}, {onnx_text::whole("to", static_cast<int>(type))});
}

std::string RandomModel::perhaps_shortened(const Item& x, int64_t axis) {
  if (!x.shape[axis].varies() || between(0, 1) == 0) return x.name;
  return add("Slice",
             {x.name, numbers({1}, {one_of<Exact>({1, 2, 4})}), numbers({1}, {one_of<Exact>({9, INT64_MAX})}),
              numbers({1}, {static_cast<Exact>(axis)})});
}

RandomModel::Result RandomModel::transpose(const Item& x) {
  const auto order = one_of<Shape>({{0, 2, 1}, {1, 0, 2}, {2, 0, 1}, {1, 2, 0}});
  return Item{add("Transpose", {x.name}, {onnx_text::list("perm", order)}), x.type, x.bound, x.is_exact};
}

RandomModel::Result RandomModel::slice(const Item& x) {
  const auto step = one_of<Exact>({1, 1, 2, -1});
  const auto start = one_of<Exact>({0, 1, 2, 4, -3, -1});
  const Exact end = one_of<Exact>({INT64_MAX, INT64_MAX, 9, -1}) * step;
  const std::string name =
      add("Slice", {x.name, numbers({1}, {start}), numbers({1}, {end}),
                    numbers({1}, {static_cast<Exact>(axis_of(x))}), numbers({1}, {step})});
  return Item{name, x.type, x.bound, x.is_exact};
}

RandomModel::Result RandomModel::reshape(const Item& x) {
  std::vector<std::string> target{length_of(x.name, between(0, 2)), numbers({1}, {1}), numbers({1}, {-1})};
  std::rotate(target.begin(), target.begin() + between(0, 2), target.end());
  const std::string name = add("Reshape", {x.name, add("Concat", target, {axis_attribute(0)})},
                               {onnx_text::whole("allowzero", one_of({0, 0, 1}))});
  return Item{name, x.type, x.bound, x.is_exact};
}

RandomModel::Result RandomModel::concat(const Item& x) {
  const Result other = between(0, 1) == 0 ? slice(x) : mask(x);
  if (!other) return {};
  const std::string name = add("Concat", {other->name, x.name}, {axis_attribute(between(0, 2))});
  return Item{name, x.type, std::max(x.bound, other->bound), x.is_exact};
}

RandomModel::Result RandomModel::pad(const Item& x) {
  const int64_t axis = axis_of(x);
  std::vector<Exact> pads(6);
  pads[axis] = between(0, 2);
  pads[axis + 3] = between(1, 3);
  const char* mode = one_of({"constant", "constant", "edge", "wrap", "reflect"});
  const std::string name =
      add("Pad", {x.name, numbers({6}, pads), numbers({}, {1}, x.type)}, {onnx_text::word("mode", mode)});
  return Item{name, x.type, std::max(x.bound, 1.0), x.is_exact};
}

RandomModel::Result RandomModel::cast(const Item& x) {
  using enum DataType;
  const DataType type = one_of({Float32, Float32, Float16, Bfloat16, Int8, Int16, Int32, Int64, Uint8, Bool});
  if (type == x.type || (!x.is_exact && is_floating(x.type) != is_floating(type))) return {};
  if (type == Bool) return Item{converted(x.name, type), type, 1};
  const std::string source = type == Uint8 && is_signed_number(x.type) ? add("Abs", {x.name}) : x.name;
  return Item{converted(source, type), type, x.bound, x.is_exact};
}

RandomModel::Result RandomModel::arithmetic(const Item& x) {
  if (!is_signed_number(x.type)) return {};
  const Item other = items_[between(0, std::ssize(items_) - 1)];
  if (!other.is_exact || other.bound > exact_reach(x.type))
    return Item{add("Neg", {x.name}), x.type, x.bound, x.is_exact};
  const std::string type = one_of({"Add", "Sub", "Mul", "Max"});
  return Item{add(type, {x.name, converted(other.name, x.type)}), x.type,
              type == "Mul" ? x.bound * other.bound : x.bound + other.bound, x.is_exact};
}

RandomModel::Result RandomModel::mask(const Item& x) {
  if (between(0, 2) == 0) {
    const std::string name = add("Trilu", {x.name, numbers({}, {static_cast<Exact>(between(-2, 2))})},
                                 {onnx_text::whole("upper", one_of({0, 1}))});
    return Item{name, x.type, x.bound, x.is_exact};
  }
  const std::string one = numbers({}, {1}, x.type);
  const bool compares = x.is_exact && x.type != DataType::Bool && between(0, 1) == 0;
  const std::string condition =
      compares ? add(one_of({"Less", "Equal", "GreaterOrEqual"}), {x.name, one}) : "shown";
  return Item{add("Where", {condition, x.name, one}), x.type, std::max(x.bound, 1.0), x.is_exact};
}

RandomModel::Result RandomModel::reduce(const Item& x) {
  const int64_t axis = axis_of(x);
  const auto terms = static_cast<double>(x.shape[axis].largest());
  const std::string type =
      one_of({"ReduceSum", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ArgMax"});
  if (x.type == DataType::Bool && type != "ReduceMax" && type != "ReduceMin") return {};
  if (type == "ArgMax")
    return x.is_exact ? Result({add(type, {x.name}, {axis_attribute(axis)}), DataType::Int64, terms})
                      : std::nullopt;
  const std::string name = add(type, {perhaps_shortened(x, axis), numbers({1}, {static_cast<Exact>(axis)})});
  if (type == "ReduceSum") return Item{name, x.type, x.bound * terms, x.is_exact};
  // The extreme of no terms is an end of the type.
  return Item{name, x.type, x.bound, x.is_exact && type != "ReduceMean" && !x.shape[axis].varies()};
}

RandomModel::Result RandomModel::scan(const Item& x) {
  if (x.type == DataType::Bool) return {};
  const int64_t axis = axis_of(x);
  const std::string name = add("CumSum", {x.name, numbers({}, {static_cast<Exact>(axis)})},
                               {onnx_text::whole("reverse", one_of({0, 1}))});
  return Item{name, x.type, x.bound * static_cast<double>(x.shape[axis].largest()), x.is_exact};
}

// A hash of a length and of the positions, which only exact integers get right.
RandomModel::Result RandomModel::positions(const Item& x) {
  if (!is_signed_number(x.type)) return {};
  constexpr int kModulus = 7;
  const auto factor = one_of<Exact>({3, 1000000007, 5000000001, 6364136223846793005});
  const std::string start = add("Mul", {length_of(x.name, between(0, 2)), numbers({1}, {factor})});
  const std::string counted =
      add("Range", {numbers({}, {0}), add("Squeeze", {length_of(x.name, 2)}), numbers({}, {1})});
  const std::string hash = add("Mod", {add("Add", {start, counted}), numbers({}, {kModulus})});
  return Item{add("Add", {x.name, converted(hash, x.type)}), x.type, x.bound + kModulus, x.is_exact};
}

RandomModel::Result RandomModel::product(const Item& x) {
  if (!is_floating(x.type) && size_of(x.type) < 4) return {};
  const auto terms = [&](int64_t axis) { return static_cast<double>(x.shape[axis].largest()); };
  if (!x.shape[2].varies() && between(0, 2) == 0) {
    const std::string w = weights({x.shape[2], one_of({1, 5, 17})}, x.type);
    return Item{add("MatMul", {x.name, w}), x.type, x.bound * terms(2), x.is_exact};
  }
  const int64_t summed = between(1, 2);
  const std::string plain = perhaps_shortened(x, summed);
  const std::string turned = add("Transpose", {plain}, {onnx_text::list("perm", {0, 2, 1})});
  return Item{summed == 2 ? add("MatMul", {plain, turned}) : add("MatMul", {turned, plain}), x.type,
              x.bound * x.bound * terms(summed), x.is_exact};
}

RandomModel::Result RandomModel::window(const Item& x) {
  if (!is_floating(x.type) || !x.is_exact) return {};
  using onnx_text::list;
  const onnx_text::Attributes attributes{list("kernel_shape", {3}), list("pads", {2, 1}),
                                         list("strides", {between(1, 2)})};
  if (between(0, 2) == 0) {
    const std::string name = add("Resize", {x.name, "", numbers({3}, {1, 1, 2}, DataType::Float32)},
                                 {onnx_text::word("mode", one_of({"nearest", "linear", "cubic"}))});
    return Item{name, x.type, 2 * x.bound, false};
  }
  if (x.shape[1].varies()) return Item{add("MaxPool", {x.name}, attributes), x.type, x.bound, false};
  const std::string w = weights({5, x.shape[1], 3}, x.type);
  return Item{add("Conv", {x.name, w}, attributes), x.type, x.bound * 3 * static_cast<double>(x.shape[1])};
}

RandomModel::Result RandomModel::normalize(const Item& x) {
  if (!is_floating(x.type) || !x.is_exact) return {};
  const int64_t axis = axis_of(x);
  if (between(0, 1) == 0) return Item{add("Softmax", {x.name}, {axis_attribute(axis)}), x.type, 1, false};
  const std::string name =
      add("LayerNormalization", {x.name, numbers({1}, {1}, x.type)}, {axis_attribute(axis)});
  return Item{name, x.type, std::sqrt(kMaxElementsInModel), false};
}

// The diagonal and the padding may leave a row without a key.
RandomModel::Result RandomModel::attend(const Item& x) {
  using enum DataType;
  if (!x.is_exact || x.bound > 100 || !x.shape[1].varies()) return {};
  const std::string q = converted(x.name, Float32);
  const std::string scores = add("MatMul", {q, add("Transpose", {q}, {onnx_text::list("perm", {0, 2, 1})})});
  const std::string low = numbers({}, {one_of<Exact>({-HUGE_VALL, -FLT_MAX, -FLT_MAX, -10000})}, Float32);
  const std::string all = add("Expand", {low, add("Shape", {scores}, {onnx_text::whole("start", 1)})});
  const std::string triangle = add("Trilu", {all, numbers({}, {one_of<Exact>({-1, 0, 0, 1, 3})})},
                                   {onnx_text::whole("upper", one_of({0, 1, 1, 1}))});
  std::string masked = add("Add", {scores, triangle});
  if (x.shape[1] == inputs_.back().shape[2] && between(0, 2) == 0)
    masked = add("Where", {"shown", masked, low});
  return Item{add("MatMul", {add("Softmax", {masked}), q}), Float32, x.bound, false};
}

}  // namespace runnel::testing
