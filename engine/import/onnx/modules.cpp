
#include <sstream>

#include "engine/import/onnx/graph_converter.h"
#include "engine/import/onnx/newer_fields.h"

namespace runnel::onnx_import {
namespace {

/// PyTorch's newer exporter lists the scopes, as in "['', 'layer1', 'layer1.0', 'relu_3']". The last is the
/// operation's own.
std::string module_in_metadata(const onnx::NodeProto& node) {
  constexpr int kMetadataField = 9;
  for (const std::string& bytes : newer_field(node, kMetadataField)) {
    onnx::StringStringEntryProto entry;
    if (!entry.ParseFromString(bytes) || entry.key() != "pkg.torch.onnx.name_scopes") continue;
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
