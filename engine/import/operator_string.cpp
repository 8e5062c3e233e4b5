#include "engine/import/operator_string.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "engine/import/window_layers.h"
#include "engine/support/error.h"
#include "engine/support/hash.h"
#include "engine/support/text.h"
#include "engine/tensor/operators.h"

namespace runnel {
namespace {

/// The "name=value" list. It remembers which names were asked for, so that the rest can be refused.
class Fields {
 public:
  Fields(const std::string& list, const DimensionBindings& flags, const GivenInputs& given) : given_(given) {
    for (const auto& [name, dimension] : flags) flags_[as_keyword(name)] = dimension;
    std::istringstream stream(list);
    for (std::string item; std::getline(stream, item, ',');) {
      if (!item.empty()) add(item);
    }
  }

  Size get(const std::string& name, const std::optional<Size>& fallback = {}, int64_t smallest = 1) {
    known_.push_back(name);
    const std::optional<Dimension> own =
        written_.contains(name) ? std::optional(written_.at(name)) : std::nullopt;
    if (!own && !is_bound(name) && !fallback) throw InputError(fmt::format("'{}' is missing", name));
    const Size size = own && !own->sum.empty() ? sum_for(name, own->sum)
                      : own || is_bound(name)  ? given_.size_for(name, flags_, own)
                                               : fallback.value();
    if (!size.varies() && size < smallest)
      throw InputError(fmt::format("{} = {}, but it must be at least {}", name, size, smallest));
    return values_[name] = size;
  }

  DataType type() const { return type_.value_or(DataType::Float32); }
  const OperatorSizes& values() const { return values_; }

  void refuse_unknown() const {
    DimensionBindings all = written_;
    all.insert(flags_.begin(), flags_.end());
    for (const auto& [name, value] : all) {
      if (std::ranges::find(known_, name) != known_.end()) continue;
      throw InputError(
          fmt::format("'{}' is not one of its sizes, which are {}", name, fmt::join(known_, ", ")));
    }
  }

 private:
  bool is_bound(const std::string& name) const {
    return flags_.contains(name) || given_.falls_back_on_range(name);
  }

  /// It may name the sizes that were asked for before, and those that a flag binds.
  Size sum_for(const std::string& name, const std::string& text) {
    const std::optional<Size> sum = sum_of_sizes(text, [&](const std::string& other) -> std::optional<Size> {
      if (values_.contains(other)) return values_.at(other);
      known_.push_back(other);
      return is_bound(other) ? std::optional(given_.size_for(other, flags_)) : std::nullopt;
    });
    if (!sum)
      throw InputError(
          fmt::format("{}={} is not a whole number, a range, or a sum of known sizes", name, text));
    return *sum;
  }

  void add(const std::string& item) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos) throw InputError(fmt::format("'{}' should read name=value", item));
    const std::string name = item.substr(0, equals);
    if (name == "type") return set_type(item.substr(equals + 1));
    int64_t value = 0;
    const auto [end, error] = std::from_chars(item.data() + equals + 1, item.data() + item.size(), value);
    if (error == std::errc::result_out_of_range || value > kMaxElements) {
      throw InputError(fmt::format("{} is too large; the limit is {}", item, kMaxElements));
    }
    const std::string text = item.substr(equals + 1);
    Dimension dimension(value);
    if (text.find("..") != std::string::npos) {
      dimension = parse_dimension(text, item);
    } else if (error != std::errc() || end != item.data() + item.size()) {
      dimension.sum = text.empty() ? " " : text;
    }
    if (!written_.emplace(name, dimension).second) throw InputError(fmt::format("'{}' is given twice", name));
  }

  void set_type(const std::string& name) {
    if (type_) throw InputError("'type' is given twice");
    type_ = type_named(name);
    if (type_ != DataType::Float32 && type_ != DataType::Int8 && !(type_ && is_half(*type_)))
      throw InputError(fmt::format("unknown type '{}'; choose from float32, float16, bfloat16, int8", name));
  }

  const GivenInputs& given_;
  DimensionBindings flags_, written_;
  std::optional<DataType> type_;
  OperatorSizes values_;
  std::vector<std::string> known_;
};

struct Image {
  Shape shape;
  std::vector<operators::Window> windows;
};

Image read_image(Fields& f, size_t dimensions) {
  Image image{{f.get("n", 1), f.get("c")}, {}};
  if (dimensions == 3) image.shape.push_back(f.get("d"));
  image.shape.insert(image.shape.end(), {f.get("h"), f.get("w")});
  const int64_t pad = f.get("pad", 0, 0);
  const int64_t r = f.get("r");
  image.windows.assign(dimensions, {r, f.get("stride", 1), f.get("dilation", 1), pad, pad});
  image.windows.back().size = f.get("s", r);
  if (dimensions == 3) image.windows.front().size = f.get("t", r);
  return image;
}

Computation filter(Fields& f, size_t dimensions, decltype(operators::convolution)* make) {
  const Image image = read_image(f, dimensions);
  const int64_t k = f.get("k");
  return make(image.shape, k, image.windows, f.get("groups", 1));
}

Computation pool(Fields& f, operators::Pooling pooling) {
  const Image image = read_image(f, 2);
  return operators::pool(image.shape, image.windows, pooling);
}

Computation product(Fields& f, bool batched) {
  const Shape s{batched ? f.get("b", 1) : Size(1), f.get("m"), f.get("n"), f.get("k")};
  return batched ? operators::matmul({s[0], s[1], s[3]}, {s[0], s[3], s[2]})
                 : operators::dense(s[1], s[2], s[3]);
}

const std::map<std::string, Computation (*)(Fields&)>& kinds() {
  static const std::map<std::string, Computation (*)(Fields&)> table{
      {"dense", [](Fields& f) { return product(f, false); }},
      {"matmul", [](Fields& f) { return product(f, true); }},
      {"conv2d", [](Fields& f) { return filter(f, 2, operators::convolution); }},
      {"conv3d", [](Fields& f) { return filter(f, 3, operators::convolution); }},
      {"conv2d_transpose", [](Fields& f) { return filter(f, 2, operators::transposed_convolution); }},
      {"softmax", [](Fields& f) { return operators::softmax({f.get("m"), f.get("n")}, {1}); }},
      {"layer_norm", [](Fields& f) { return operators::layer_norm({f.get("m"), f.get("n")}, 1, 1e-5F); }},
      {"max_pool", [](Fields& f) { return pool(f, operators::Pooling::Max); }},
      {"avg_pool", [](Fields& f) { return pool(f, operators::Pooling::Average); }},
  };
  return table;
}

std::string normalized(const std::string& text) {
  std::string result;
  for (std::string_view rest = trimmed(text); !rest.empty(); rest = trimmed(rest.substr(1)))
    result += rest.front();
  return as_keyword(result);
}

Graph graph_of(const std::string& kind, const Computation& computation, Fields& fields, GivenInputs& given,
               OperatorForm* form) {
  const DataType type = fields.type();
  const bool sums_integers = is_integer(type) && computation.has_tensor("w");
  if (is_integer(type) && !sums_integers && kind != "max_pool") throw InputError("it needs a floating type");
  const bool has_weights = computation.has_tensor("w") && kind != "matmul";
  given.assign(kind == "matmul" ? std::vector<std::string>{"x", "w"} : std::vector<std::string>{"x"},
               [&](const std::string& name) { return has_weights && name == "w"; });
  Graph graph;
  Edges arguments;
  for (const Tensor& tensor : computation.arguments()) {
    GraphValue value{tensor.name, tensor.shape, type};
    if (has_weights && tensor.name == "w") {
      if (varies(tensor.shape))
        throw SizeVaries("the shape of its weights cannot vary: " + shape_text(tensor.shape));
      value.is_own = true;
      value.is_seeded = given.find("w") == nullptr;
      value.constant = given.elements_for(value).value_or(
          Constant::seeded(element_count(tensor.shape), stable_hash("w"), type));
    }
    arguments.push_back({&graph, graph.add_value(value)});
    if (!value.constant) graph.inputs.push_back(arguments.back().id);
  }
  if (form != nullptr) {
    *form = {kind, fields.values(), {}};
    for (const Edge& argument : arguments) form->operands.push_back(argument.id);
  }
  std::optional<Edge> result;
  if (kind == "conv2d_transpose") {
    result = convolve_uneven_phases(computation, arguments[0], arguments[1], read_image(fields, 2).windows,
                                    fields.get("groups", 1));
  }
  if (!result) result = add_node(kind, computation, arguments, sums_integers ? DataType::Int32 : type);
  graph.outputs = {result->id};
  return graph;
}

}  // namespace

bool looks_like_operator(const std::string& text) {
  const std::string plain = normalized(text);
  const std::string kind = plain.substr(0, plain.find(':'));
  return kinds().contains(kind) || (kind != plain && kind.find_first_of("/.") == std::string::npos);
}

Graph parse_operator(const std::string& text, GivenInputs& given, const DimensionBindings& dimensions,
                     OperatorForm* form) {
  const std::string plain = normalized(text);
  const std::string kind = plain.substr(0, plain.find(':'));
  const auto make = kinds().find(kind);
  if (make == kinds().end()) {
    std::vector<std::string> names;
    for (const auto& entry : kinds()) names.push_back(entry.first);
    throw InputError(fmt::format("unknown operator '{}'; choose from {}", kind, fmt::join(names, ", ")));
  }
  try {
    Fields fields(plain.substr(std::min(kind.size() + 1, plain.size())), dimensions, given);
    Computation computation = make->second(fields);
    for (Tensor& tensor : computation.tensors) {
      if (is_integer(fields.type())) tensor.type = DataType::Int32;
    }
    fields.refuse_unknown();
    return graph_of(kind, computation, fields, given, form);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", kind, error.what()));
  }
}

}  // namespace runnel
