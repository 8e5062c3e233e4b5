#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "engine/runtime/c/plan_runner.h"

namespace runnel {

/// Owns the tables of plan_runner.h, but for their texts.
struct PlanTables {
  std::array<size_t, PLAN_SPACES> space_bytes{};
  int input_count = 0;
  std::vector<plan_place> tensors;
  std::vector<plan_check> checks;
  std::vector<plan_call> calls;
  std::vector<plan_place> constants, parameters;
  std::vector<model_size> sizes;
  std::vector<plan_term> terms;
  std::vector<int> launch_items;
  std::vector<std::vector<int>> shape_terms;  ///< For each dimension of each tensor.
  std::vector<plan_cache> caches;

  /// It points into this object.
  plan_tables view() const {
    const auto count = [](const auto& rows) { return static_cast<int>(rows.size()); };
    plan_tables tables{.space_bytes = {},
                       .input_count = input_count,
                       .tensor_count = count(tensors),
                       .check_count = count(checks),
                       .call_count = count(calls),
                       .parameter_count = count(parameters),
                       .tensors = tensors.data(),
                       .checks = checks.data(),
                       .calls = calls.data(),
                       .constants = constants.data(),
                       .parameters = parameters.data(),
                       .sizes = {count(sizes), count(terms), sizes.data(), terms.data()},
                       .launch_items = launch_items.data(),
                       .cache_count = count(caches),
                       .caches = caches.data()};
    std::ranges::copy(space_bytes, tables.space_bytes);
    return tables;
  }
};

}  // namespace runnel
