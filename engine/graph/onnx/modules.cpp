#include <google/protobuf/unknown_field_set.h>

#include <sstream>

#include "engine/graph/onnx/graph_converter.h"

namespace runnel::onnx_import {
namespace {

/// PyTorch's newer exporter lists the scopes, as in "['', 'layer1', 'layer1.0', 'relu_3']". The last is the
/// operation's own.
std::string module_in_metadata(const onnx::NodeProto& node) {
  constexpr int kMetadataField = 9;  // It is newer than some ONNX libraries, so it is read by its number.
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(node.SerializeAsString());
  for (int at = 0; at < fields.field_count(); ++at) {
    const google::protobuf::UnknownField& field = fields.field(at);
    onnx::StringStringEntryProto entry;
    if (field.number() != kMetadataField ||
        field.type() != google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED ||
        !entry.ParseFromString(field.length_delimited()) || entry.key() != "pkg.torch.onnx.name_scopes")
      continue;
    std::vector<std::string> pieces;
    std::istringstream stream(entry.value());
    for (std::string piece; std::getline(stream, piece, '\'');) pieces.push_back(piece);
    return pieces.size() >= 5 ? pieces[pieces.size() - 4] : "";
  }
  return {};
}

}  // namespace

// Most exporters name a node by a path, as in "/layer1/layer1.0/conv1/Conv", whose parts may repeat each
// other.
std::string module_of(const onnx::NodeProto& node) {
  const size_t end = node.name().rfind('/');
  if (end == std::string::npos) return module_in_metadata(node);
  std::string module;
  std::string before;
  std::istringstream path(node.name().substr(0, end));
  for (std::string part; std::getline(path, part, '/'); before = part) {
    if (!before.empty() && part.starts_with(before + ".")) {
      module += part.substr(before.size());
    } else if (!part.empty()) {
      module += (module.empty() ? "" : ".") + part;
    }
  }
  return module;
}

}  // namespace runnel::onnx_import
