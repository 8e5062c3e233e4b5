#include "engine/runtime/model_image.h"

#include <unistd.h>

#include <cerrno>

#include "engine/runtime/cpu_code.h"
#include "engine/runtime/device.h"
#include "engine/support/error.h"
#include "engine/target/host_cpu.h"

namespace runnel {
namespace {

struct ImageWriter {
  std::string bytes;

  void raw(const void* from, size_t count) { bytes.append(static_cast<const char*>(from), count); }
  template <class Rows>
  void count(const Rows& rows) {
    const size_t size = rows.size();
    raw(&size, sizeof size);
  }
  void text(const char* text) { raw(text, std::string_view(text).size() + 1); }
};

struct ImageReader {
  std::string_view rest;
  std::deque<std::string>& texts;

  void raw(void* to, size_t count) {
    ensure(count <= rest.size(), "a model's image is cut short");
    rest.remove_prefix(rest.copy(static_cast<char*>(to), count));
  }
  template <class Rows>
  void count(Rows& rows) {
    size_t size = 0;
    raw(&size, sizeof size);
    rows.resize(size);
  }
  void text(const char*& text) {
    text = texts.emplace_back(rest.substr(0, rest.find('\0'))).c_str();
    rest.remove_prefix(texts.back().size() + 1);
  }
};

/// The one list of an image's parts, for writing and for reading. Rows go as their bytes, and then their
/// texts.
template <class Stream, class Image>
void pass_image(Stream& stream, Image& image) {
  const auto values = [&](auto&... each) { (stream.raw(&each, sizeof each), ...); };
  const auto tables = [&](auto&... each) {
    ((stream.count(each), stream.raw(each.data(), each.size() * sizeof each[0])), ...);
  };
  auto& plan = image.plan;
  values(image.is_for_gpu, image.options, plan.space_bytes, plan.input_count);
  tables(plan.tensors, plan.checks, plan.calls, plan.constants, plan.parameters, plan.sizes, plan.terms,
         plan.launch_items, plan.caches, image.descriptions);
  stream.count(image.extensions);
  for (auto& extension : image.extensions) stream.text(extension);
  for (auto& check : plan.checks) stream.text(check.what);
  for (auto& size : plan.sizes) stream.text(size.name);
  for (auto& tensor : image.descriptions) stream.text(tensor.name);
  stream.count(plan.shape_terms);
  for (auto& terms : plan.shape_terms) tables(terms);
  stream.count(image.codes);
  for (auto& code : image.codes) {
    values(code.scratch_bytes);
    tables(code.binary, code.launches);
    for (auto& launch : code.launches) stream.text(launch.symbol);
  }
}

model_status read_constant(void* descriptor, int /*constant*/, void* to, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = read(*static_cast<int*>(descriptor), static_cast<char*>(to) + done, bytes - done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return device_fail(MODEL_BAD_WEIGHTS, "the weights are cut short");
    done += static_cast<size_t>(count);
  }
  return MODEL_OK;
}

}  // namespace

std::string ModelImage::to_bytes() const {
  ImageWriter writer;
  pass_image(writer, *this);
  return std::move(writer.bytes);
}

ModelInstance::ModelInstance(std::string_view image, int threads, int weights) {
  ImageReader reader{image, texts_};
  pass_image(reader, image_);
  require_extensions({image_.extensions.begin(), image_.extensions.end()});
  if (threads != 0) image_.options.threads = threads;
  tables_ = image_.plan.view();
  for (const std::vector<int>& terms : image_.plan.shape_terms) shape_terms_.push_back(terms.data());
  for (auto& [binary, scratch_bytes, launches] : image_.codes) {
    if (!image_.is_for_gpu) loaded_.push_back(load_cpu_code(binary, launches));
    codes_.push_back(
        {binary.data(), nullptr, scratch_bytes, launches.data(), static_cast<int>(launches.size()), nullptr});
  }
  program_ = {&tables_, image_.descriptions.data(), shape_terms_.data(), codes_.data(),
              static_cast<int>(codes_.size())};
  model_instance* made = nullptr;
  check_status(plan_create(&program_, image_.is_for_gpu ? device_open_cuda : device_open_cpu, image_.options,
                           read_constant, &weights, &made));
  instance_.reset(made);
}

}  // namespace runnel
