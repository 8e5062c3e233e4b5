#pragma once

#include <functional>
#include <random>
#include <span>

#include "engine/runtime/kernel_image.h"
#include "engine/tensor/computation.h"

/// Computations on other types than float32, and their check.
namespace runnel::testing {

struct FactorTypes {
  DataType x, w;
};

/// Small canonical products of misfit sizes: a dense layer, one row of it, a padded convolution, a 3x3 one
/// that suits Winograd's method, and a batch of products without weights. Sums of bytes are requantised in
/// some.
std::vector<Computation> awkward_products(FactorTypes types, std::mt19937_64& random);

/// The product of rounded inputs with weights of 4 or 8 bits in blocks.
Computation awkward_block_product(int bits, std::mt19937_64& random);

/// Elementwise arithmetic, a maximum over windows, a sum and a gather, all of one type.
std::vector<Computation> awkward_others(DataType type, std::mt19937_64& random);

/// Calls `run` with the kernel's parameters, and compares all of the output with the reference: integers
/// exactly. Gives the first difference, or an empty string.
std::string fault_of_kernel(const Computation& computation, const KernelImage& image,
                            const std::function<void(std::span<void* const>)>& run);

}  // namespace runnel::testing
