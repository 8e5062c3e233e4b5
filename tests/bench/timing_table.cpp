// Says each row of a table of other people's kernels as the nearest schedule of Runnel's own.

#include "tests/bench/timing_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "engine/schedule/summation.h"
#include "engine/search/space.h"
#include "engine/support/error.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/compose.h"
#include "engine/tensor/operators.h"
#include "tests/bench/table_row.h"

namespace runnel::bench {
namespace {

struct Restated {
  std::string problem;
  Computation (*computation)(const Row&);
  std::string sketch;
  std::map<std::string, int64_t> knobs;
  double repeats = 1;
};

Computation convolution_of(const Row& row) {
  const auto window = [&](const char* size) {
    return operators::Window{row.whole(size), row.whole("stride"), 1, row.whole("pad", 0),
                             row.whole("pad", 0)};
  };
  Computation convolution = operators::convolution({1, row.whole("c"), row.whole("h"), row.whole("w")},
                                                   row.whole("k"), {window("r"), window("s")});
  convolution.tensor("w").role = Role::Constant;
  const Computation epilogue =
      operators::elementwise({{"x", convolution.output().shape}, {"bias", {row.whole("k"), 1, 1}}},
                             [&](const std::vector<Value>& v) {
                               return row.whole("relu", 0) != 0 ? max(v[0] + v[1], 0) : v[0] + v[1];
                             });
  // The table tiles rows and columns apart, so they must not be merged.
  return canonicalize(append_epilogue(convolution, epilogue, "x").value(), false);
}

Restated restate_convolution(const Row& row) {
  Restated restated{
      fmt::format("{}x{}x{} to {}, {}x{}, stride {}, pad {}{}", row.whole("c"), row.whole("h"),
                  row.whole("w"), row.whole("k"), row.whole("r"), row.whole("s"), row.whole("stride"),
                  row.whole("pad", 0), row.whole("relu", 0) != 0 ? ", relu" : ""),
      convolution_of,
      "shared_tiles",
      {{"x_fetch", row.whole("fetch_input")},
       {"w_fetch", row.whole("fetch_weight")},
       {"x_pad", 1},
       {"w_pad", 1},
       {"unroll_limit", std::max<int64_t>(row.whole("unroll", 0), 1)}}};
  const auto take = [&](const std::string& axis, const char* column, int64_t extent,
                        const std::vector<const char*>& levels) {
    const Shape factors = row.factors(column, levels.size() + 1, extent);
    for (size_t level = 0; level < levels.size(); ++level)
      restated.knobs[axis + levels[level]] = factors[level + 1];
  };
  const auto positions = [&](const char* image, const char* filter) {
    return (row.whole(image) + 2 * row.whole("pad", 0) - row.whole(filter)) / row.whole("stride") + 1;
  };
  const std::vector spatial{"_virtual", "_thread", "_inner", "_reg"};
  take("k", "tile_k", row.whole("k"), spatial);
  take("h", "tile_y", positions("h", "r"), spatial);
  take("w", "tile_x", positions("w", "s"), spatial);
  for (const std::string axis : {"c", "r", "s"}) {
    take(axis, ("tile_" + axis).c_str(), row.whole(axis), {"_panel", "_unroll"});
  }
  return restated;
}

std::string product_name(const Row& row, const std::string& kind) {
  return fmt::format("{} {}x{}x{}", row.cell(kind), row.whole("m"), row.whole("n"), row.whole("k"));
}

DataType type_of(const Row& row) {
  for (const DataType type : {DataType::Float32, DataType::Tf32, DataType::Float16, DataType::Bfloat16}) {
    if (row.cell("type") == facts_of(type).name) return type;
  }
  throw InputError(fmt::format("type cannot be '{}'", row.cell("type")));
}

/// Runnel sums a very long product in doubles, and refuses a vast one. A part of the depth then stands in.
int64_t depth_of(const Row& row) {
  constexpr double kMostTerms = 4e12;
  const auto affordable = static_cast<uint64_t>(kMostTerms / row.real("m") / row.real("n"));
  return std::min({row.whole("k"), kMaxFloatProductLength, static_cast<int64_t>(std::bit_floor(affordable))});
}

Computation dense_of(const Row& row) {
  // An extent of one would get other sketches, and the table's kernels tile it like two.
  const auto side = [&](const char* name) { return std::max<int64_t>(row.whole(name), 2); };
  Computation dense = operators::dense(side("m"), side("n"), std::max<int64_t>(depth_of(row), 2));
  for (Tensor& tensor : dense.tensors) tensor.type = type_of(row);
  if (type_of(row) == DataType::Tf32) dense.tensor("y").type = DataType::Float32;
  return canonicalize(dense);
}

/// The table leaves the layout of a block's threads open. Each doubling of them halves the longer side of a
/// tile.
Restated restate_dense(const Row& row) {
  const bool is_plain = type_of(row) == DataType::Float32;
  const int64_t unit = is_plain ? 1 : 16, step = is_plain ? kGpuVectorWidth : 32 / size_of(type_of(row));
  Restated restated{product_name(row, "type"),
                    dense_of,
                    is_plain ? "matrix_tiles" : "mma_tiles",
                    {{"k_slices", 1},
                     {"k_panel", tiles_needed(row.whole("block_k"), step)},
                     {"m_group", 8},
                     // Triton counts the panel in registers as a stage too.
                     {"pipeline_stages", std::max<int64_t>(row.whole("stages") - 1, 1)}},
                    row.real("k") / static_cast<double>(depth_of(row))};
  Shape tile{row.whole("block_m"), row.whole("block_n")}, workers{1, 1};
  while (element_count(workers) < row.whole("warps") * (is_plain ? kWarpSize : 1)) {
    const size_t longer = tile[0] >= tile[1] ? 0 : 1;
    tile[longer] = tiles_needed(tile[longer], 2);
    workers[longer] *= 2;
  }
  for (size_t side = 0; const std::string axis : {"m", "n"}) {
    restated.knobs[axis + (is_plain ? "_thread" : "_warps")] = workers[side];
    restated.knobs[axis + (is_plain ? "_virtual" : "_squares")] = tiles_needed(tile[side++], unit);
  }
  return restated;
}

/// Adjacent threads of the table's kernel lie along m, and Runnel's along n. So the two change places.
Computation depth_first_product_of(const Row& row) {
  return canonicalize(
      operators::matmul({row.whole("k"), row.whole("n")}, {row.whole("k"), row.whole("m")}, true));
}

Restated restate_depth_first_product(const Row& row) {
  Restated restated{
      product_name(row, "gpu"),
      depth_first_product_of,
      "shared_tiles",
      {{"k_panel", tiles_needed(row.whole("block_k"), 2)}, {"k_unroll", 2}, {"unroll_limit", 512}}};
  using Names = std::array<std::string, 3>;
  for (const auto& [side, axis, operand] : {Names{"n", "m", "x"}, Names{"m", "n", "w"}}) {
    const int64_t threads = row.whole("threads_" + side), width = row.whole("width_" + side);
    restated.knobs.insert({{axis + "_virtual", 1},
                           {axis + "_thread", threads},
                           {axis + "_inner", tiles_needed(row.whole("block_" + side), threads * width)},
                           {axis + "_reg", width},
                           {operand + "_fetch", std::min<int64_t>(width, kGpuVectorWidth)},
                           {operand + "_pad", 1}});
  }
  return restated;
}

/// A shape while its rows are gathered.
struct Group {
  TimedShape shape;
  Row first;
  std::vector<Restated> schedules;
};

Matrix candidates_of(const Group& group, const Target& fallback) {
  const Restated& first = group.schedules.front();
  const Target target = group.first.has("gpu") ? gpu_preset(group.first.cell("gpu")) : fallback;
  const Computation computation = first.computation(group.first);
  const std::vector<Sketch> sketches = generate_sketches(computation, target);
  const auto sketch = std::ranges::find(sketches, first.sketch, &Sketch::name);
  if (sketch == sketches.end())
    throw InputError(fmt::format("{} has no sketch {} on the {}", first.problem, first.sketch, target.name));
  std::vector<KnobValues> points;
  for (const Restated& schedule : group.schedules) {
    KnobValues& values = points.emplace_back();
    for (const Knob& knob : sketch->knobs) values.push_back(schedule.knobs.at(knob.name));
  }
  return SketchSpace(computation, *sketch, target, false).model_inputs(points);
}

}  // namespace

std::vector<TimedShape> read_timing_table(const std::filesystem::path& path, const Target& target) {
  std::vector<Group> groups;
  size_t position = 0;
  for_each_row(path, [&](const Row& row) {
    const Restated restated = row.has("warps")       ? restate_dense(row)
                              : row.has("threads_m") ? restate_depth_first_product(row)
                                                     : restate_convolution(row);
    auto group = std::ranges::find_if(
        groups, [&](const Group& known) { return known.shape.name == restated.problem; });
    if (group == groups.end())
      group = groups.insert(group, {{restated.problem, {}, {}, {}, restated.repeats}, row, {}});
    group->schedules.push_back(restated);
    group->shape.rows.push_back(position++);
    if (row.has("us")) group->shape.latency_ms.push_back(row.real("us") / 1e3);
  });
  if (groups.empty()) throw InputError(fmt::format("'{}' has no rows", path.string()));
  std::vector<TimedShape> shapes;
  for (Group& group : groups) {
    group.shape.candidates = candidates_of(group, target);
    shapes.push_back(std::move(group.shape));
  }
  return shapes;
}

}  // namespace runnel::bench
