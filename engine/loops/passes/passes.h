#pragma once

#include "engine/loops/placement.h"

/// Lowering: the passes that turn a list of steps into a nest that a code generator only has to translate.
namespace runnel {

/// Hears of the nest after each pass.
using PassObserver = std::function<void(const char* name, const char* summary, const LoopNest&)>;

/// The symbolic loop nest of `computation` under `steps`. Its only free symbols are the knobs.
LoopNest lower(const Computation& computation, const std::vector<Step>& steps,
               const PassObserver& observer = {});

/// The nest with every knob replaced by its value. Loops of one iteration, and the tails, branches,
/// bounds checks and buffers that the values make needless, are gone. The result is verified.
LoopNest specialize(const LoopNest& nest, const Bindings& knobs);

struct Pass {
  const char* name;
  const char* summary;
  void (*apply)(LoopNest&);
};

/// What is left to do to a specialised nest on each kind of device. These passes decide by the knobs' values.
std::vector<Pass> cpu_passes();
std::vector<Pass> gpu_passes();

LoopNest run_passes(LoopNest nest, const std::vector<Pass>& passes, const PassObserver& observer = {});

/// Each is in the file of its name, and passes.cpp says what it does.
namespace passes {

using StagePass = void(LoopNest&, const Placement&, const PlacedStage&);
StagePass add_in_turn, bound_boxes, build_loops, fall_back, handle_tails, join_regions, limit_unrolling,
    pack_operands, prefetch_results;

void overwrite_boxes(LoopNest&, const Placement&);

using NestPass = void(LoopNest&);
NestPass insert_barriers, keep_prepared, split_borders, unroll_short_rows, load_fragments, swizzle_rows,
    vectorize_fetches, pipeline_fetches, vectorize_runs, bind_threads;

}  // namespace passes
}  // namespace runnel
