#pragma once

#include <string>
#include <vector>

namespace runnel::bench {

struct DescentOptions {
  std::string workload;
  std::string target = "cpu";
  /// The gradient search without a part is "no-smoothing", "no-descent" or "no-climbing".
  std::vector<std::string> policies{"gradient", "evolutionary", "ranked"};
  int seeds = 5;
  double seconds = 1;
};

/// Lets each policy search the costliest task of a workload against the shipped model, which learns nothing.
/// Prints a line of JSON for each run, with the seconds, the evaluations and the best predicted cost after
/// each round.
int race_policies(const DescentOptions& options);

}  // namespace runnel::bench
