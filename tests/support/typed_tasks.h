#pragma once

#include <functional>
#include <random>
#include <span>

#include "engine/runtime/kernel_image.h"
#include "engine/target/matrix_instructions.h"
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

/// The product with weights of 4 or 8 bits in blocks: of inputs that are rounded to bytes, or that have
/// `type`.
Computation awkward_block_product(int bits, std::mt19937_64& random, std::optional<DataType> type = {});

/// Products for a GPU's matrix instruction, or without one for float32. Beside `awkward_products` they have
/// images with their channels first, sums long enough to be split, and inputs that must be rounded.
std::vector<Computation> products_for_gpu(const MatrixInstruction* row, std::mt19937_64& random);

/// A product that is one square of a GPU's matrix instruction, and nothing else.
Computation lone_instruction(const MatrixInstruction& row);

/// Elementwise arithmetic, a maximum over windows, a sum and a gather, all of one type.
std::vector<Computation> awkward_others(DataType type, std::mt19937_64& random);

/// Calls `run` with the kernel's parameters, and compares all of the output with the reference: integers
/// exactly. Gives the first difference, or an empty string. Outputs that are all equal may count as a fault.
std::string fault_of_kernel(const Computation& computation, const KernelImage& image,
                            const std::function<void(std::span<void* const>)>& run, bool must_vary = true);

}  // namespace runnel::testing
