#pragma once

#include <filesystem>

#include "engine/graph/graph.h"

namespace onnx {
class AttributeProto;
class NodeProto;
class TensorProto;
}  // namespace onnx

namespace runnel::onnx_import {

/// The graph under construction, and what each of the model's names stands for.
struct Scope {
  std::filesystem::path folder;
  int64_t opset;
  Graph graph{};
  std::map<std::string, ValueId> values{};
  /// A constant joins the graph when a node first needs it as floats.
  std::map<std::string, std::shared_ptr<const onnx::TensorProto>> constants{};
  std::map<std::string, std::string> unsupported_outputs{};  ///< With the operator that has them.

  bool defines(const std::string& name) const { return values.contains(name) || constants.contains(name); }
  ValueId value(const std::string& name);
};

/// One node's inputs and attributes, for its converter. Everything wrong is an `InputError`.
class NodeReader {
 public:
  NodeReader(const onnx::NodeProto& proto, Scope& scope) : proto_(proto), scope_(scope) {}

  Graph& graph() { return scope_.graph; }
  int64_t opset() const { return scope_.opset; }

  bool has_input(int position) const;
  ValueId input(int position);
  Shape shape(int position) { return scope_.graph.values[input(position)].shape; }
  /// An input that must be a constant.
  std::vector<int64_t> constant_integers(int position);

  bool has(const std::string& attribute) { return find(attribute) != nullptr; }
  int64_t integer(const std::string& attribute, int64_t fallback);
  float real(const std::string& attribute, float fallback);
  std::string text(const std::string& attribute, const std::string& fallback);
  std::vector<int64_t> integers(const std::string& attribute, std::vector<int64_t> fallback);

  /// An attribute that no converter looked at might change the result, so it is refused.
  void refuse_unread_attributes() const;

 private:
  const onnx::AttributeProto* find(const std::string& attribute);

  const onnx::NodeProto& proto_;
  Scope& scope_;
  std::set<std::string> read_;
};

/// An ONNX axis, which may count from the end, as a position in a shape of `rank` dimensions.
size_t resolve_axis(int64_t axis, size_t rank);

}  // namespace runnel::onnx_import
