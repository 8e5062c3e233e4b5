#pragma once

#include <filesystem>

#include "engine/graph/edge_operators.h"
#include "engine/import/quantized.h"

namespace onnx {
class AttributeProto;
class GraphProto;
class ModelProto;
class NodeProto;
}  // namespace onnx

namespace runnel::onnx_import {

/// A layer with constant weights, in the parts from which a batch norm builds it again.
struct Rescale {
  /// The layer without its bias. A `gain` for each output channel is multiplied into the weights.
  std::function<Edge(std::optional<Edge> gain)> product;
  std::optional<Edge> bias;  ///< It broadcasts against the product.
};

/// The graph under construction, and what each of the model's names stands for.
struct Scope {
  std::shared_ptr<const onnx::ModelProto> model;
  std::filesystem::path path;
  int64_t opset;
  Graph graph{};
  std::map<std::string, ValueId> values{};
  std::map<std::string, int> uses{};
  std::map<std::string, Rescale> rescalable{};  ///< The layers into which a batch norm can fold.
  std::map<ValueId, Quantized> quantized{};     ///< The integers that a float tensor was made from.
  std::function<Edges(const onnx::GraphProto&)> convert_branch{};
};

/// Thrown when a value decides a shape but is computed at run time.
struct NotConstant : InputError {
  NotConstant(const std::string& message, std::vector<std::string> behind)
      : InputError(message), inputs(std::move(behind)) {}
  std::vector<std::string> inputs;  ///< Were these graph inputs constants, it would be one too.
};

/// One node's inputs and attributes, for its converter. Everything wrong is an `InputError`.
class NodeReader {
 public:
  NodeReader(const onnx::NodeProto& proto, Scope& scope) : proto_(proto), scope_(scope) {}

  Graph& graph() { return scope_.graph; }
  int64_t opset() const { return scope_.opset; }
  /// Such as "Gather node 'embed'".
  std::string title() const;

  /// An optional input without elements counts as absent.
  bool has_input(int position);
  Edge input(int position);
  /// An input that must have a floating type.
  Edge floats(int position);
  /// An input that must have the type of `other`.
  Edge input_like(int position, Edge other);
  /// All inputs, which must have one type.
  Edges inputs();
  /// The integers behind an input, if it was dequantised.
  std::optional<Quantized> quantized(int position);
  /// `dequantize`, which later nodes can see through.
  Edge dequantized(const Quantized& integers, DataType type);
  /// From now on, the node has `x` for its first input.
  NodeReader& with_first_input(Edge x) {
    first_input_ = x;
    return *this;
  }

  /// An input that must be a constant.
  HostTensor known_tensor(int position, const char* decides = "a shape");
  std::vector<double> known(int position) { return known_tensor(position).doubles(); }
  /// The same, but its integers may be formulas of the named sizes. Those beyond 2^40 stand for "to the end".
  /// They are clamped to that, but for the largest int64 itself.
  Shape known_integers(int position);
  Exact known_scalar(int position);
  /// A list that older opsets keep in an attribute, and newer ones in a constant input.
  std::optional<Shape> list(const std::string& attribute, int position);

  int output_count() const;
  bool wants_output(int position) const;

  bool has(const std::string& attribute);
  int64_t integer(const std::string& attribute, int64_t fallback);
  bool flag(const std::string& attribute, bool fallback = false) {
    return integer(attribute, fallback ? 1 : 0) != 0;
  }
  float real(const std::string& attribute, float fallback);
  std::string text(const std::string& attribute, const std::string& fallback);
  /// One of `choices`, of which the first is the default.
  std::string choice(const std::string& attribute, const std::vector<std::string>& choices);
  Shape integers(const std::string& attribute, Shape fallback);
  std::vector<std::string> texts(const std::string& attribute);
  std::vector<double> reals(const std::string& attribute);
  /// A dense or a sparse tensor.
  Edge tensor(const std::string& attribute);

  /// Converts the graph that an attribute holds, and gives its outputs.
  Edges branch(const std::string& attribute);

  /// Asks that the elements of `x` lie in a range, wherever the model uses this node's result.
  void require_if_used(Edge x, double low, double high, const std::string& what) {
    checks_.push_back({x.id, low, high, what + " of " + title()});
  }
  const std::vector<RangeCheck>& checks() const { return checks_; }

  void offer_rescale(Rescale rescale);
  /// What the layer that makes the first input offered, if only this node reads it.
  const Rescale* rescale_of_input() const;

  /// An attribute or input that no converter looked at might change the result, so it is refused.
  void refuse_unread() const;

 private:
  /// `type` is one of `AttributeProto`'s, or 0 for any.
  const onnx::AttributeProto* find(const std::string& attribute, int type);

  const onnx::NodeProto& proto_;
  Scope& scope_;
  std::set<std::string> read_;
  int inputs_read_ = 0;
  std::optional<Edge> first_input_;
  std::vector<RangeCheck> checks_;
};

/// An ONNX axis, which may count from the end, as a position in a shape of `rank` dimensions.
size_t resolve_axis(int64_t axis, size_t rank);
/// The same for a list, in which no axis may come twice.
std::vector<size_t> resolve_axes(const Shape& axes, size_t rank);

}  // namespace runnel::onnx_import
