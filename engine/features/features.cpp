#include "engine/features/features.h"

namespace runnel {
namespace {

/// Lists each feature once, with its name, its meaning and its formula.
class FeatureTable {
 public:
  FeatureTable(const NestProfile& nest, const StatementProfile& s) {
    add_work(s);
    add_loops(s);
    add_launch(s);
    add_memory(nest, s);
    // Loads from registers cost nothing, so the slots go to the others.
    std::vector<AccessProfile> loads(s.accesses.begin() + (s.accesses.empty() ? 0 : 1), s.accesses.end());
    std::erase_if(loads, [](const AccessProfile& load) { return load.scope == Scope::Register; });
    loads.resize(3);
    add_access("store", s.accesses.empty() ? AccessProfile{} : s.accesses.front());
    for (size_t slot = 0; slot < loads.size(); ++slot) {
      add_access("load" + std::to_string(slot + 1), loads[slot]);
    }
    add("prefetched_bytes", s.prefetched_bytes, "bytes that miss the second cache and are asked for ahead");
    add("time_share", s.time_share, "the statement's share of the kernel's time, by the prior");
    add("core_percent", s.core_share * 100, "its instructions' time, in percent of the kernel's");
    add("refill_percent", s.refill_share * 100, "its cache misses' time, in percent of the kernel's");
  }

  const std::vector<FeatureInfo>& infos() const { return infos_; }
  const std::vector<Formula>& formulas() const { return formulas_; }

 private:
  void add(std::string name, const Formula& formula, std::string meaning) {
    infos_.push_back({std::move(name), std::move(meaning)});
    formulas_.push_back(formula);
  }

  void add_work(const StatementProfile& s) {
    add("executions", s.executions, "times the statement runs, counting each lane");
    add("instructions", s.instructions, "times it runs, counting a vector as one");
    add("float_adds", s.executions * s.operations.adds, "additions and subtractions");
    add("float_multiplies", s.executions * s.operations.multiplies, "multiplications");
    add("float_multiply_adds", s.executions * s.operations.multiply_adds, "fused multiply-adds");
    add("float_divides", s.executions * s.operations.divides, "divisions");
    add("float_compares", s.executions * s.operations.compares, "minima, maxima, comparisons and selections");
    add("float_functions", s.executions * s.operations.functions, "exponentials, roots and other functions");
    add("is_reduction", s.reduces ? 1 : 0, "whether the statement accumulates");
  }

  void add_loops(const StatementProfile& s) {
    add("loop_depth", s.depth, "enclosing loops with more than one iteration");
    add("loop_steps", s.steps, "iterations of the innermost loop that is not unrolled");
    add("loop_entries", s.loop_entries, "times that loop starts");
    add("inner_extent", s.inner_extent, "mean length of that loop");
    add("reduce_extent", s.reduce_extent, "length of the reduction");
    add("vector_extent", s.vector_extent, "lanes of the vector loop");
    add("lane_use", s.lane_use, "share of the machine's lanes that do useful work");
    add("unrolled_extent", s.unrolled_extent, "copies of the statement in the code");
    add("tile_use", s.tile_use, "share of whole tiles' iterations that tails leave");
    add("accumulators", s.accumulators, "independent chains of accumulation");
    add("registers", s.registers, "estimated registers in use");
  }

  void add_launch(const StatementProfile& s) {
    add("parallel_extent", s.parallel_extent, "work items for the CPU's threads");
    add("parallel_balance", s.parallel_balance, "mean work of a thread over that of the busiest");
    add("grid_size", s.grid_size, "GPU blocks");
    add("block_size", s.block_size, "threads in a block");
    add("thread_instructions", s.thread_instructions, "times that one GPU thread runs the statement");
    add("cooperative_passes", s.cooperative_passes,
        "times that a block starts the statement's cooperative loop");
    add("compiler_unroll", s.compiler_unroll, "serial iterations that the compiler lays out together");
    add("warp_use", s.warp_use, "share of the warps' threads that exist");
    add("occupancy", s.occupancy, "share of a multiprocessor's threads that are resident");
    add("waves", s.waves, "blocks over those that the GPU holds at once");
    add("wave_use", s.wave_use, "mean blocks of a multiprocessor over those of the busiest");
  }

  void add_memory(const NestProfile& nest, const StatementProfile& s) {
    add("shared_bytes", s.shared_bytes, "shared memory of a block");
    add("local_bytes", s.local_bytes, "scratch memory of a CPU thread");
    add("workspace_bytes", nest.workspace_bytes, "temporaries between regions");
    add("packed_bytes", nest.packed_bytes, "repacked constants");
    for (size_t level = 0; level < kCacheLevels; ++level) {
      const std::string cache = "l" + std::to_string(level + 1);
      add(cache + "_share", s.cache_share[level], "bytes of one panel over the size of this cache");
      add(cache + "_traffic", s.traffic[level], "bytes that miss this cache");
      add(cache + "_intensity", s.executions / (s.traffic[level] + 64),
          "executions for each byte that misses this cache");
    }
  }

  void add_access(const std::string& slot, const AccessProfile& a) {
    add(slot + "_bytes", a.bytes, "bytes named, repeats included");
    add(slot + "_distinct_bytes", a.distinct_bytes, "distinct bytes");
    add(slot + "_lines", a.lines, "distinct cache lines");
    add(slot + "_stride", a.stride, "elements between steps of the innermost loop that moves it");
    add(slot + "_instructions", a.instructions, "loads or stores, once a register tile has shared them");
    add(slot + "_pieces", a.pieces, "loads for one vector; on a GPU, sectors or bank conflicts for one warp");
    add(slot + "_checked", a.checked ? 1 : 0, "whether it has a bounds check");
    add(slot + "_tile_elements", a.tile_elements, "distinct elements in a register tile");
    add(slot + "_task_bytes", a.item_bytes, "distinct bytes in a work item or a block");
    add(slot + "_reuse_distance", a.reuse_distance, "executions between two uses of an element");
    add(slot + "_reuse_count", a.reuse_count, "uses of each element");
    add(slot + "_inner_run_bytes", a.inner_run_bytes, "adjacent bytes that the innermost CPU loop covers");
    add(slot + "_task_run_bytes", a.item_run_bytes, "adjacent bytes that a work item covers");
    add(slot + "_thread_run_bytes", a.thread_run_bytes,
        "bytes between the parts of two CPU threads; 0 if they share all");
    add(slot + "_l1_traffic", a.traffic[0], "bytes that miss the first cache");
    add(slot + "_l2_traffic", a.traffic[1], "bytes that miss the second cache");
  }

  std::vector<FeatureInfo> infos_;
  std::vector<Formula> formulas_;
};

}  // namespace

const std::vector<FeatureInfo>& feature_list() {
  static const std::vector<FeatureInfo> list = FeatureTable({}, {}).infos();
  return list;
}

std::vector<Formula> feature_formulas(const NestProfile& profile) {
  std::vector<Formula> formulas;
  for (const StatementProfile& statement : profile.statements) {
    const FeatureTable table(profile, statement);
    formulas.insert(formulas.end(), table.formulas().begin(), table.formulas().end());
  }
  return formulas;
}

}  // namespace runnel
