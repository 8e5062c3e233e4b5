#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <span>

#include "engine/runtime/c/model.h"

/// Python's arrays as a model's tensors. What fits as it is crosses here, by DLPack. All else is left to
/// `_arrays.py`, which converts it or says what is wrong.
namespace runnel::python {

namespace nb = nanobind;

/// It keeps its memory alive.
using Array = nb::ndarray<nb::ro>;

inline bool is_on_gpu(const Array& array) {
  return array.device_type() == nb::device::cuda::value ||
         array.device_type() == nb::device::cuda_managed::value;
}

/// A dense array of the tensor's type and rank, in the memory of the host or a GPU.
Array input_array(nb::handle value, const model_tensor& tensor);

/// The caller's own array for an output. Throws `InputError` unless it fits as it is.
Array output_array(nb::handle value, const model_tensor& tensor, std::span<const int64_t> shape, bool on_gpu);

/// Tells the array's library that it has been written.
void note_write(nb::handle value);

struct NewArray {
  nb::object object;
  void* data;
};

/// A NumPy array that the kernels can write in place.
NewArray new_host_array(const model_tensor& tensor, std::span<const int64_t> shape);
/// An array of the library that `like` comes from, on its GPU.
nb::object new_gpu_array(nb::handle like, const model_tensor& tensor, std::span<const int64_t> shape);

/// A function of `_arrays.py`.
nb::object array_helper(const char* name);

}  // namespace runnel::python
