#pragma once

#include "engine/loops/nest.h"

namespace runnel::testing {

/// What one store did while its nest was walked, iteration by iteration.
struct WalkedStore {
  int64_t executions = 0;
  int64_t instructions = 0;  ///< Executions in lane 0.
  int64_t steps = 0;         ///< Iterations of the real loops in which it ran.
  /// By buffer: the elements that it touched, and its accesses once each step has shared them.
  std::map<std::string, std::set<int64_t>> elements;
  std::map<std::string, std::set<std::pair<int64_t, int64_t>>> shared_accesses;
};

/// Counts by brute force, with no help from the feature analysis. Gives each store by its label.
/// Throws if an unchecked access leaves its buffer.
std::map<std::string, WalkedStore> walk(const LoopNest& concrete);

}  // namespace runnel::testing
