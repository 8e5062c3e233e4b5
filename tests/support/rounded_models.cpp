#include "tests/support/rounded_models.h"

#include <fmt/format.h>
#include <minizip/zip.h>

#include "engine/io/npy.h"
#include "engine/support/files.h"
#include "tests/support/onnx_text.h"

namespace runnel::testing {
namespace {

HostTensor random_tensor(const Shape& shape, uint64_t seed, float size) {
  std::vector<float> values = Constant::seeded(element_count(shape), seed).floats();
  for (float& value : values) value *= size;
  return HostTensor::of(shape, values);
}

}  // namespace

const std::map<std::string, std::string>& products_to_round() {
  static const std::map<std::string, std::string> texts{
      {"one block", "input x[13, 64]\nconst w[64, 35], b[35]\ny[m, n] = sum(k; x[m, k] * w[k, n]) + b[n]"},
      {"blocks that overhang", "input x[5, 157]\nconst w[33, 157]\ny[m, n] = sum(k; x[m, k] * w[n, k])"},
      {"one row", "input x[192]\nconst w[53, 192]\ny[n] = sum(k; x[k] * w[n, k])"},
      {"a range", "size M = 1..19\ninput x[M, 128]\nconst w[41, 128]\ny[m, n] = sum(k; x[m, k] * w[n, k])"},
      {"a slice",
       "input x[9, 96]\nconst w[70, 99]\ny[m < 3, n < 37] = sum(k < 96; x[2 * m + 1, k] * w[n + 5, k + 2])"},
      {"heads", "input x[3, 9, 61]\nconst w[34, 3, 61]\ny[m, n] = sum(h, d; x[h, m, d] * w[n, h, d])"},
      {"groups", "input x[6, 3, 64]\nconst w[3, 64, 33]\ny[m, g, n] = sum(k; x[m, g, k] * w[g, k, n])"},
      {"channels first", "input x[45, 11]\nconst w[36, 45]\ny[n, p] = sum(c; x[c, p] * w[n, c])"},
      {"a padded convolution",
       "input x[2, 7, 5, 128]\nconst w[33, 3, 3, 128]\n"
       "y[i, h < 4, v < 5, n] = sum(r, s, c; (x[i, 2 * h + r - 1, v + s - 1, c] else 0) * w[n, r, s, c])"}};
  return texts;
}

Partition with_method(Graph graph, const std::string& method, const Target& target) {
  Graph formed = graph;
  form_kernels(formed, target);
  Choice choice;
  choice.layers.push_back({{}, {}, {{kExact}, {method}}});
  for (const auto& [position, name] : float_products(formed)) choice.layers.front().products.push_back(name);
  choice.steps = {{0, 1}};
  choice.taken = 1;
  graph.choice = std::make_shared<const Choice>(choice);
  return partition(std::move(graph), target);
}

void save_classifier(const std::filesystem::path& file, uint64_t seed, bool has_scores) {
  using namespace onnx_text;
  const std::string scores = has_scores ? "y" : "scores", classes = has_scores ? "classes" : "y";
  save(file,
       open_input("x", {"rows", "256"}) + constant("first", random_tensor({256, 384}, seed + 1, 1)) +
           constant("second", random_tensor({384, 384}, seed + 2, 5e-4F)) +
           constant("third", random_tensor({384, 320}, seed + 3, 1)) +
           node("MatMul", {"x", "first"}, "sums") + node("Relu", {"sums"}, "wide") +
           node("MatMul", {"wide", "second"}, "little") + node("Add", {"wide", "little"}, "both") +
           node("MatMul", {"both", "third"}, scores) + node("ArgMax", {scores}, classes, {whole("axis", 1)}) +
           (has_scores ? "output { name: 'classes' }" : ""),
       18);
}

HostTensor classifier_input(uint64_t seed, int64_t rows) { return random_tensor({rows, 256}, 100 + seed, 1); }

void save_classifier_samples(const std::filesystem::path& folder, int count) {
  for (int number = 0; number < count; ++number)
    write_npz(folder / fmt::format("{}.npz", number), {{"x", classifier_input(number)}});
}

void write_npz(const std::filesystem::path& file, const std::map<std::string, HostTensor>& arrays) {
  std::filesystem::create_directories(file.parent_path());
  const std::filesystem::path single = file.string() + ".npy";
  zipFile archive = zipOpen64(file.c_str(), APPEND_STATUS_CREATE);
  for (const auto& [name, array] : arrays) {
    write_npy(single, array);
    const std::string bytes = read_file(single);
    zipOpenNewFileInZip(archive, (name + ".npy").c_str(), nullptr, nullptr, 0, nullptr, 0, nullptr, 0, 0);
    zipWriteInFileInZip(archive, bytes.data(), static_cast<unsigned>(bytes.size()));
    zipCloseFileInZip(archive);
  }
  ensure(zipClose(archive, nullptr) == ZIP_OK, "the archive is not written");
  std::filesystem::remove(single);
}

}  // namespace runnel::testing
