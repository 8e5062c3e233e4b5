#include "app/python/arrays.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "engine/support/error.h"
#include "engine/tensor/data_type.h"

namespace runnel::python {
namespace {

const TypeFacts& facts_for(const model_tensor& tensor) {
  return facts_of(static_cast<DataType>(tensor.type));
}

nb::dlpack::dtype dlpack_type(const TypeFacts& facts) {
  using Code = nb::dlpack::dtype_code;
  const Code code = facts.type == DataType::Bfloat16 ? Code::Bfloat
                    : facts.type == DataType::Bool   ? Code::Bool
                    : facts.floating                 ? Code::Float
                    : facts.lowest < 0               ? Code::Int
                                                     : Code::UInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * facts.bytes), 1};
}

bool is_dense(const Array& array) {
  int64_t stride = 1;
  for (size_t d = array.ndim(); d-- > 0; stride *= array.shape_ptr()[d]) {
    if (array.shape(d) > 1 && array.stride(d) != stride) return array.size() == 0;
  }
  return true;
}

bool is_on_host(const Array& array) {
  return array.device_type() == nb::device::cpu::value || array.device_type() == nb::device::cuda_host::value;
}

/// PyTorch may negate a tensor by a flag alone, which DLPack drops.
bool is_negated(nb::handle value) {
  return nb::hasattr(value, "is_neg") && nb::cast<bool>(value.attr("is_neg")());
}

/// Neither NumPy nor its DLPack knows bfloat16, so the helper hands such an array over as 16-bit integers.
bool views_as(nb::handle value, const TypeFacts& facts, bool is_converted, Array& array) {
  if (is_negated(value) || !nb::try_cast(value, array, false) || !array.is_valid()) return false;
  return (is_converted ? array.itemsize() == facts.bytes : array.dtype() == dlpack_type(facts)) &&
         is_dense(array) && (is_on_host(array) || is_on_gpu(array));
}

}  // namespace

nb::object array_helper(const char* name) { return nb::module_::import_("runnel._arrays").attr(name); }

Array input_array(nb::handle value, const model_tensor& tensor) {
  const TypeFacts& facts = facts_for(tensor);
  Array array;
  if (!views_as(value, facts, false, array) &&
      !views_as(array_helper("dense")(value, nb::bytes(tensor.name), facts.name), facts, true, array)) {
    throw InputError(
        fmt::format("input '{}' must lie in the memory of the host or of an NVIDIA GPU", tensor.name));
  }
  if (std::cmp_not_equal(array.ndim(), tensor.rank)) {
    throw InputError(fmt::format("input '{}' has the shape [{}], but must have {} dimension{}", tensor.name,
                                 fmt::join(std::span(array.shape_ptr(), array.ndim()), ", "), tensor.rank,
                                 tensor.rank == 1 ? "" : "s"));
  }
  return array;
}

Array output_array(nb::handle value, const model_tensor& tensor, std::span<const int64_t> shape,
                   bool on_gpu) {
  const TypeFacts& facts = facts_for(tensor);
  Array array;
  nb::ndarray<> writable;
  if (!nb::try_cast(value, writable, false) || !views_as(value, facts, false, array) ||
      is_on_gpu(array) != on_gpu || !std::ranges::equal(shape, std::span(array.shape_ptr(), array.ndim()))) {
    throw InputError(fmt::format("output '{}' needs a dense, writable array of {} with the shape [{}], {}",
                                 tensor.name, facts.name, fmt::join(shape, ", "),
                                 on_gpu ? "on the GPU" : "in the host's memory"));
  }
  return array;
}

void note_write(nb::handle value) {
  if (nb::hasattr(value, "_version")) array_helper("raise_version")(value);
}

NewArray new_host_array(const model_tensor& tensor, std::span<const int64_t> shape) {
  constexpr size_t kAlignment = 64;
  const TypeFacts& facts = facts_for(tensor);
  const std::vector<size_t> sizes(shape.begin(), shape.end());
  size_t bytes = facts.bytes;
  for (const size_t size : sizes) bytes *= size;
  // `aligned_alloc` splits blocks, whose slivers would make a server's heap grow.
  size_t room = bytes + kAlignment;
  void* data = operator new(room);
  const nb::capsule owner(data, [](void* owned) noexcept { operator delete(owned); });
  std::align(kAlignment, bytes, data, room);
  const bool is_bfloat16 = facts.type == DataType::Bfloat16;
  nb::object array = nb::ndarray<nb::numpy>(data, sizes.size(), sizes.data(), owner, nullptr,
                                            dlpack_type(is_bfloat16 ? facts_of(DataType::Uint16) : facts))
                         .cast();
  return {is_bfloat16 ? array_helper("as_bfloat16")(array) : std::move(array), data};
}

nb::object new_gpu_array(nb::handle like, const model_tensor& tensor, std::span<const int64_t> shape) {
  return array_helper("empty_on_gpu")(like, std::vector(shape.begin(), shape.end()), facts_for(tensor).name);
}

}  // namespace runnel::python
