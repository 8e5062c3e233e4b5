#include "engine/graph/onnx/node_reader.h"

#include <fmt/core.h>

#include "engine/graph/onnx/tensors.h"
#include "engine/support/error.h"

namespace runnel::onnx_import {

ValueId Scope::value(const std::string& name) {
  if (const auto known = values.find(name); known != values.end()) return known->second;
  if (const auto constant = constants.find(name); constant != constants.end()) {
    return values[name] =
               graph.add_value({name, shape_of(*constant->second), float_data(constant->second, folder)});
  }
  if (unsupported_outputs.contains(name)) {
    throw InputError(fmt::format("'{}' is a further output of {}, and only the first is supported", name,
                                 unsupported_outputs.at(name)));
  }
  throw InputError(fmt::format("nothing before it defines '{}'", name));
}

bool NodeReader::has_input(int position) const {
  return position < proto_.input_size() && !proto_.input(position).empty();
}

ValueId NodeReader::input(int position) {
  if (!has_input(position)) throw InputError(fmt::format("input {} is missing", position));
  return scope_.value(proto_.input(position));
}

std::vector<int64_t> NodeReader::constant_integers(int position) {
  if (!has_input(position) || !scope_.constants.contains(proto_.input(position))) {
    throw InputError(fmt::format("input {} must be a constant", position));
  }
  return integer_data(*scope_.constants.at(proto_.input(position)), scope_.folder);
}

const onnx::AttributeProto* NodeReader::find(const std::string& attribute) {
  read_.insert(attribute);
  for (const onnx::AttributeProto& candidate : proto_.attribute()) {
    if (candidate.name() == attribute) return &candidate;
  }
  return nullptr;
}

int64_t NodeReader::integer(const std::string& attribute, int64_t fallback) {
  const onnx::AttributeProto* found = find(attribute);
  return found == nullptr ? fallback : found->i();
}

float NodeReader::real(const std::string& attribute, float fallback) {
  const onnx::AttributeProto* found = find(attribute);
  return found == nullptr ? fallback : found->f();
}

std::string NodeReader::text(const std::string& attribute, const std::string& fallback) {
  const onnx::AttributeProto* found = find(attribute);
  return found == nullptr ? fallback : found->s();
}

std::vector<int64_t> NodeReader::integers(const std::string& attribute, std::vector<int64_t> fallback) {
  if (const onnx::AttributeProto* found = find(attribute)) {
    fallback.assign(found->ints().begin(), found->ints().end());
  }
  return fallback;
}

void NodeReader::refuse_unread_attributes() const {
  for (const onnx::AttributeProto& attribute : proto_.attribute()) {
    if (!read_.contains(attribute.name())) {
      throw InputError(fmt::format("the attribute '{}' is not supported", attribute.name()));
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

}  // namespace runnel::onnx_import
