#pragma once

#include <filesystem>

#include "engine/support/matrix.h"
#include "engine/target/target.h"

namespace runnel::bench {

/// The rows of a table of timings that share one shape.
struct TimedShape {
  std::string name;
  std::vector<size_t> rows;        ///< Their positions in the table.
  Matrix candidates;               ///< The cost model's rows, through Runnel's own sketch and features.
  std::vector<double> latency_ms;  ///< Empty if the table has no `us` column.
  double repeats = 1;              ///< The candidates do this many times less than the shape.
};

/// Reads a CSV file; docs/gpu-model.md lists the columns. Throws `InputError` that names the line at fault.
std::vector<TimedShape> read_timing_table(const std::filesystem::path& path, const Target& target);

}  // namespace runnel::bench
