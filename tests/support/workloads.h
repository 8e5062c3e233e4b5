#pragma once

#include <random>

#include "engine/backend/backend.h"
#include "engine/target/target.h"
#include "engine/tensor/computation.h"

namespace runnel::testing {

/// The kinds of computation that `awkward_computation` makes.
const std::vector<std::string>& computation_kinds();

/// A small canonical computation whose sizes are primes, ones and other misfits, with a random
/// layout, epilogue and choice of constants.
Computation awkward_computation(const std::string& kind, std::mt19937_64& random);
/// The same, but some of its sizes vary: from 0 or 1 wherever the computation allows it.
Computation awkward_range(const std::string& kind, std::mt19937_64& random);
/// Both ends of the ranges, all ones or the nearest to that, two random points, and one size alone at its
/// least.
std::vector<SizeValues> sizes_to_check(const NamedSizes& sizes, std::mt19937_64& random);

/// The one task of an operator string.
Computation operator_task(const std::string& text);

/// Small signed integers, for which every order of summation is exact, or else reals in [-1, 1].
std::vector<std::vector<float>> random_arguments(const Computation& computation, std::mt19937_64& random,
                                                 bool integers);

/// The largest difference over the largest expected magnitude; infinite if anything is NaN.
double relative_error(std::span<const float> actual, std::span<const double> expected);

/// Device facts that do not depend on the machine that runs the tests.
Target example_cpu();
Target example_gpu();

/// Compiles a specialised nest in this process.
inline KernelImage compile(const LoopNest& nest, const Target& target) {
  return image_of(nest, backend_of(target).run_compiler(compiler_input(nest, target), target));
}

}  // namespace runnel::testing
