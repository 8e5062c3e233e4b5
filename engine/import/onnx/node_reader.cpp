#include "engine/import/onnx/node_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "engine/import/onnx/tensors.h"

namespace runnel::onnx_import {

using Attribute = onnx::AttributeProto;

std::string NodeReader::name() const {
  return proto_.name().empty() && output_count() > 0 ? proto_.output(0) : proto_.name();
}

std::string NodeReader::title() const { return fmt::format("{} node '{}'", proto_.op_type(), name()); }

bool NodeReader::has_input(int position) {
  return position < proto_.input_size() && !proto_.input(position).empty() && input(position).elements() != 0;
}

Edge NodeReader::input(int position) {
  if (position >= proto_.input_size() || proto_.input(position).empty()) {
    throw InputError(fmt::format("input {} is missing", position));
  }
  inputs_read_ = std::max(inputs_read_, position + 1);
  if (position == 0 && first_input_) return *first_input_;
  return {&scope_.graph, scope_.values.at(proto_.input(position))};
}

std::optional<Quantized> NodeReader::quantized(int position) {
  const auto found = scope_.quantized.find(input(position).id);
  return found == scope_.quantized.end() ? std::nullopt : std::optional(found->second);
}

Edge NodeReader::dequantized(const Quantized& integers, DataType type) {
  if (!is_floating(type)) throw InputError("its result must have a floating type");
  const Edge floats = dequantize(integers, type);
  scope_.quantized.emplace(floats.id, integers);
  return floats;
}

Edge NodeReader::floats(int position) {
  const Edge edge = input(position);
  if (!is_floating(edge.type())) {
    throw InputError(fmt::format("'{}' is {}, where a floating type is needed", proto_.input(position),
                                 facts_of(edge.type()).name));
  }
  return edge;
}

Edge NodeReader::input_like(int position, Edge other) {
  const Edge edge = input(position);
  if (edge.type() != other.type()) {
    throw InputError(fmt::format("its operands differ in type: {} and {}", facts_of(other.type()).name,
                                 facts_of(edge.type()).name));
  }
  return edge;
}

Edge NodeReader::number_like(int position, Edge other, const std::string& attribute, float fallback) {
  if (has_input(position)) return reshape(input_like(position, other), {});
  return add_constant(graph(), {}, {real(attribute, fallback)});
}

Edges NodeReader::inputs() {
  Edges all{input(0)};
  for (int position = 1; position < proto_.input_size(); ++position) {
    all.push_back(input_like(position, all.front()));
  }
  return all;
}

HostTensor NodeReader::known_tensor(int position, const char* decides) {
  const Edge edge = input(position);
  if (edge.is_constant()) return graph().constant_of(edge.id).value().tensor();
  std::vector<std::string> behind;
  for (const ValueId source : graph().inputs_behind(edge.id)) behind.push_back(graph().values[source].name);
  if (behind.empty() || varies(edge.shape()))
    throw SizeVaries(fmt::format("'{}' decides {}, and must not vary", proto_.input(position), decides));
  throw NotConstant(fmt::format("'{}' decides {}, so it must be a constant", proto_.input(position), decides),
                    behind);
}

Shape NodeReader::known_integers(int position) {
  if (is_floating(input(position).type())) {
    throw InputError(fmt::format("'{}' must hold integers", proto_.input(position)));
  }
  Shape numbers;
  for (const Fraction& size : input(position).sizes()) numbers.push_back(size.over);
  if (numbers.empty()) {
    for (const Exact value : known_tensor(position).elements<Exact>())
      numbers.emplace_back(static_cast<int64_t>(nearest_in(DataType::Int64, value)));
  }
  constexpr int64_t kFar = int64_t{1} << 40;
  for (Size& number : numbers) {
    if (!number.varies() && number != INT64_MAX) number = std::clamp<int64_t>(number, -kFar, kFar);
  }
  return numbers;
}

Exact NodeReader::known_scalar(int position) {
  if (input(position).elements() != 1) {
    throw InputError(fmt::format("'{}' must hold one value", proto_.input(position)));
  }
  return known_tensor(position).elements<Exact>().front();
}

std::optional<Shape> NodeReader::list(const std::string& attribute, int position) {
  if (has_input(position)) return known_integers(position);
  if (has(attribute)) return integers(attribute, {});
  return {};
}

int NodeReader::output_count() const { return proto_.output_size(); }

bool NodeReader::wants_output(int position) const {
  return position < output_count() && !proto_.output(position).empty();
}

const Attribute* NodeReader::find(const std::string& attribute, int type) {
  read_.insert(attribute);
  for (const Attribute& candidate : proto_.attribute()) {
    if (candidate.name() != attribute) continue;
    if (type != Attribute::UNDEFINED && candidate.type() != Attribute::UNDEFINED &&
        candidate.type() != type) {
      throw InputError(
          fmt::format("the attribute '{}' is {}, where {} is needed", attribute,
                      Attribute::AttributeType_Name(candidate.type()),
                      Attribute::AttributeType_Name(static_cast<Attribute::AttributeType>(type))));
    }
    return &candidate;
  }
  return nullptr;
}

bool NodeReader::has(const std::string& attribute) {
  return find(attribute, Attribute::UNDEFINED) != nullptr;
}

int64_t NodeReader::integer(const std::string& attribute, int64_t fallback) {
  const Attribute* found = find(attribute, Attribute::INT);
  return found == nullptr ? fallback : found->i();
}

size_t NodeReader::axis(int64_t fallback, size_t rank) {
  return resolve_axis(integer("axis", fallback), rank);
}

float NodeReader::real(const std::string& attribute, float fallback) {
  const Attribute* found = find(attribute, Attribute::FLOAT);
  return found == nullptr ? fallback : found->f();
}

std::string NodeReader::text(const std::string& attribute, const std::string& fallback) {
  const Attribute* found = find(attribute, Attribute::STRING);
  return found == nullptr ? fallback : found->s();
}

std::string NodeReader::choice(const std::string& attribute, const std::vector<std::string>& choices) {
  std::string chosen = text(attribute, choices.front());
  if (std::ranges::find(choices, chosen) != choices.end()) return chosen;
  throw InputError(fmt::format("unknown {} '{}'; it can be {}", attribute, chosen, fmt::join(choices, ", ")));
}

Shape NodeReader::integers(const std::string& attribute, Shape fallback) {
  if (const Attribute* found = find(attribute, Attribute::INTS)) {
    fallback.assign(found->ints().begin(), found->ints().end());
  }
  return fallback;
}

std::vector<std::string> NodeReader::texts(const std::string& attribute) {
  const Attribute* found = find(attribute, Attribute::STRINGS);
  return found == nullptr ? std::vector<std::string>{}
                          : std::vector<std::string>(found->strings().begin(), found->strings().end());
}

std::vector<double> NodeReader::reals(const std::string& attribute) {
  const Attribute* found = find(attribute, Attribute::FLOATS);
  return found == nullptr ? std::vector<double>{}
                          : std::vector<double>(found->floats().begin(), found->floats().end());
}

Edge NodeReader::tensor(const std::string& attribute) {
  const Attribute* found = find(attribute, Attribute::UNDEFINED);
  if (found == nullptr) throw InputError(fmt::format("the attribute '{}' is missing", attribute));
  GraphValue value = found->has_sparse_tensor() ? constant_value(found->sparse_tensor(), scope_.path)
                                                : constant_value({scope_.model, &found->t()}, scope_.path);
  value.is_own = true;
  return {&graph(), graph().add_value(std::move(value))};
}

Edges NodeReader::branch(const std::string& attribute) {
  const Attribute* found = find(attribute, Attribute::GRAPH);
  if (found == nullptr) throw InputError(fmt::format("the attribute '{}' is missing", attribute));
  return scope_.convert_branch(found->g());
}

void NodeReader::offer_rescale(Rescale rescale) {
  if (wants_output(0) && scope_.uses[proto_.output(0)] == 1) {
    scope_.rescalable[proto_.output(0)] = std::move(rescale);
  }
}

const Rescale* NodeReader::rescale_of_input() const {
  const auto found = scope_.rescalable.find(proto_.input(0));
  return found == scope_.rescalable.end() ? nullptr : &found->second;
}

void NodeReader::refuse_unread() const {
  for (const Attribute& attribute : proto_.attribute()) {
    // The oldest opsets hinted at working in place, which changes no result.
    if (!read_.contains(attribute.name()) && attribute.name() != "consumed_inputs") {
      throw InputError(fmt::format("the attribute '{}' is not supported", attribute.name()));
    }
  }
  for (int position = inputs_read_; position < proto_.input_size(); ++position) {
    if (!proto_.input(position).empty()) {
      throw InputError(fmt::format("its input {}, '{}', is not supported", position, proto_.input(position)));
    }
  }
}

size_t resolve_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    throw InputError(fmt::format("axis {} is out of range for {} dimensions", axis, rank));
  }
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

std::vector<size_t> resolve_axes(const Shape& axes, size_t rank) {
  std::vector<size_t> dimensions;
  for (const int64_t axis : axes) {
    dimensions.push_back(resolve_axis(axis, rank));
    if (std::ranges::count(dimensions, dimensions.back()) > 1) {
      throw InputError(fmt::format("axis {} is named twice", axis));
    }
  }
  return dimensions;
}

Shape first_axes(size_t count) {
  Shape axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace runnel::onnx_import
