#include "engine/loops/passes/passes.h"

namespace runnel {

using namespace passes;

LoopNest lower(const Computation& computation, const std::vector<Step>& steps, const PassObserver& observer) {
  const ScheduleState state = apply_steps(computation, steps);
  const Placement placement(state);
  LoopNest nest{placement.buffers(), {}, {}, computation.sizes()};
  const auto for_each_stage = [&](const char* name, StagePass* pass, const char* summary) {
    for (const PlacedStage& stage : placement.stages()) pass(nest, placement, stage);
    if (observer) observer(name, summary, nest);
  };
  for_each_stage("build_loops", build_loops, "gives each stage its loops, its accumulators and its place");
  for_each_stage("handle_tails", handle_tails, "peels or overruns the tiles that overhang their axis");
  for_each_stage("limit_unrolling", limit_unrolling, "says how far a GPU's compiler may unroll");
  for_each_stage("pack_operands", pack_operands, "copies operands into the order in which they are read");
  for_each_stage("bound_boxes", bound_boxes, "keeps padded reads out of the spare room of a region");
  for_each_stage("prefetch_results", prefetch_results, "asks early for the lines that a tile will write");
  for_each_stage("fall_back", fall_back, "runs the plain form only where a guard finds a wild input");
  for_each_stage("add_in_turn", add_in_turn, "has a register tile add the parts of a term one by one");
  for_each_stage("join_regions", join_regions, "runs stages with the same work items in one launch");
  overwrite_boxes(nest, placement);
  if (observer) observer("overwrite_boxes", "stores a region over one that is no longer needed", nest);
  return run_passes(
      std::move(nest),
      {{"insert_barriers", "makes GPU threads wait for each other's shared data", insert_barriers},
       {"keep_prepared", "keeps what is computed once and read in every run", keep_prepared}},
      observer);
}

std::vector<Pass> cpu_passes() {
  return {{"split_borders",
           "gives the tiles inside an image, or inside one part of a concatenation, a version without bounds "
           "checks",
           split_borders},
          {"unroll_short_rows", "unrolls the copies of a few vectors", unroll_short_rows}};
}

std::vector<Pass> gpu_passes() {
  return {{"load_fragments", "gives a warp's matrix instruction its operands in registers", load_fragments},
          {"swizzle_rows", "spreads the columns of a shared panel over the banks", swizzle_rows},
          {"pipeline_fetches", "fetches the next panels during the arithmetic on this one", pipeline_fetches},
          {"vectorize_fetches", "moves aligned elements in one access", vectorize_fetches},
          {"vectorize_runs", "does the same for the adjacent elements that a thread computes with",
           vectorize_runs},
          {"bind_threads", "numbers the blocks and threads, and deals cooperative loops out to them",
           bind_threads}};
}

LoopNest run_passes(LoopNest nest, const std::vector<Pass>& passes, const PassObserver& observer) {
  for (const Pass& pass : passes) {
    pass.apply(nest);
    if (observer) observer(pass.name, pass.summary, nest);
  }
  return nest;
}

}  // namespace runnel
