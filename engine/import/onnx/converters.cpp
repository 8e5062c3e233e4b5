#include "engine/import/onnx/converters.h"

#include <algorithm>

namespace runnel::onnx_import {

namespace {

Edges convert_if(NodeReader& node) {
  if (node.input(0).elements() != 1) throw InputError("its condition must hold one value");
  const bool holds = node.known_tensor(0, "a branch").doubles().front() != 0;
  node.has(holds ? "else_branch" : "then_branch");
  return node.branch(holds ? "then_branch" : "else_branch");
}

}  // namespace

const ConverterTable& converters() {
  static const ConverterTable table = [] {
    ConverterTable all{{"Attention", convert_attention},
                       {"Einsum", convert_einsum},
                       {"If", convert_if},

                       {"RotaryEmbedding", convert_rotary_embedding}};
    for (const auto part :
         {arithmetic_converters, function_converters, ranking_converters, scatter_converters,
          image_converters, recurrent_converters, fused_converters, shape_converters, index_converters,
          reduction_converters, norm_converters, window_converters, quantized_converters}) {
      all.merge(part());
    }
    for (const std::string name : {"Flatten", "Gather", "MaxPool", "Reshape", "Transpose"})
      all[name] = keeping_integers(all[name], name == "Transpose");
    return all;
  }();
  return table;
}

int64_t oldest_opset(const std::string& op_type) {
  static const std::map<std::string, int64_t> changed{
      {"Cast", 6}, {"Concat", 4}, {"GRU", 7},     {"LSTM", 7},  {"Pad", 2},
      {"RNN", 7},  {"Selu", 6},   {"Reshape", 5}, {"Split", 2}, {"Tile", 6}};
  return changed.contains(op_type) ? changed.at(op_type) : 1;
}

void require_index_rows(NodeReader& node, Edge indices, const Shape& addressed) {
  for (int64_t d = 0; d < std::ssize(addressed); ++d)
    require_indices(slice(indices, indices.rank() - 1, d, 1), addressed[d], "an index of " + node.title());
}

Value flat_position(const std::string& indices, Indices row, const Shape& addressed) {
  Value position = 0;
  row.emplace_back(0);
  for (size_t d = 0; d < addressed.size(); ++d) {
    row.back() = d;
    position = position * Value::index(addressed[d]) + wrapped_index(load(indices, row), addressed[d]);
  }
  return position;
}

}  // namespace runnel::onnx_import
