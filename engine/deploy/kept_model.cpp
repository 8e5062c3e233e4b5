// A copy is the number of its files, and for each its quoted name, its size, a newline and its bytes. The
// model comes first.

#include "engine/deploy/kept_model.h"

#include <fmt/format.h>

#include <fstream>
#include <iomanip>
#include <set>

#include "engine/import/onnx/tensors.h"

namespace runnel {
namespace fs = std::filesystem;
namespace {

/// Finds the files that a model's tensors name, as paths from its folder.
struct ExternalFiles {
  fs::path model;
  std::set<fs::path> found{};

  void visit(const onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    // The importer's rules say where a model may keep its data. This throws for any other place.
    onnx_import::constant_value(std::make_shared<onnx::TensorProto>(tensor), model);
    fs::path location;
    for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
      if (entry.key() == "location") location = entry.value();
    }
    const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
    found.insert((folder / location).lexically_normal().lexically_relative(folder));
  }
  void visit(const onnx::SparseTensorProto& tensor) {
    visit(tensor.values());
    visit(tensor.indices());
  }
  void visit(const onnx::NodeProto& node) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      visit(attribute.t());
      visit(attribute.sparse_tensor());
      visit(attribute.g());
    }
  }
  void visit(const onnx::GraphProto& graph) {
    for (const onnx::TensorProto& tensor : graph.initializer()) visit(tensor);
    for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) visit(tensor);
    for (const onnx::NodeProto& node : graph.node()) visit(node);
  }
};

std::set<fs::path> external_files_of(const fs::path& path) {
  onnx::ModelProto model;
  if (!model.ParseFromFileDescriptor(open_to_read(path).get()))
    throw InputError(fmt::format("'{}' is not an ONNX model, or is cut short", path.string()));
  ExternalFiles files{path};
  files.visit(model.graph());
  for (const onnx::FunctionProto& function : model.functions()) {
    for (const onnx::NodeProto& node : function.node()) files.visit(node);
  }
  return std::move(files.found);
}

void copy_bytes(std::istream& from, std::ostream& to, size_t count) {
  std::string block(size_t{1} << 20U, '\0');
  for (size_t done = 0; done < count && from && to; done += block.size()) {
    const auto bytes = static_cast<std::streamsize>(std::min(block.size(), count - done));
    to.write(block.data(), from.read(block.data(), bytes).gcount());
  }
  if (!from || !to.flush()) throw_errno("cannot copy the model");
}

}  // namespace

void keep_model(const fs::path& model, const fs::path& copy) {
  const std::set<fs::path> external = external_files_of(model);
  std::ofstream kept(copy, std::ios::binary);
  const auto add = [&](const fs::path& name) {
    std::ifstream file(model.parent_path() / name, std::ios::binary | std::ios::ate);
    const auto bytes = static_cast<size_t>(file.tellg());
    kept << name << bytes << '\n';
    copy_bytes(file.seekg(0), kept, bytes);
  };
  kept << 1 + external.size();
  add(model.filename());
  for (const fs::path& name : external) add(name);
}

KeptModel::KeptModel(const fs::path& copy) {
  std::ifstream kept(copy, std::ios::binary);
  size_t files = 0;
  kept >> files;
  if (files > 1) fs::permissions(folder_.emplace(fs::temp_directory_path()) / "", fs::perms::owner_all);
  for (size_t at = 0; at < files; ++at) {
    fs::path name;
    size_t bytes = 0;
    (kept >> name >> bytes).ignore();
    const fs::path place = folder_ ? *folder_ / name.string() : fs::path(alone_.path());
    if (folder_) fs::create_directories(place.parent_path());
    std::ofstream file(place, std::ios::binary);
    copy_bytes(kept, file, bytes);
    if (at == 0) path_ = place;
  }
}

}  // namespace runnel
