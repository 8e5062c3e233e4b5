// The sketches in which threads share nothing. They suit stages with little reuse or none, and work for all.

#include <algorithm>

#include "engine/backend/cuda/rules.h"
#include "engine/schedule/structure.h"

namespace runnel::gpu {

void limit_unrolling(Sketch& sketch, const Stage& stage, const std::string& prefix, int64_t preferred) {
  const Formula limit =
      sketch.add_choice(prefix + "unroll_limit", "statements that the compiler may unroll to; 1 for none",
                        {1, 16, 64, 512, 1024}, preferred);
  sketch.steps.emplace_back(UnrollUpTo{.stage = stage.target.tensor, .limit = limit});
}

void bind_directly(Sketch& sketch, const Stage& stage, const std::string& prefix, bool in_runs) {
  const DataType type = sketch.restated.value().tensor(stage.target.tensor).type;
  const int64_t run = std::clamp<int64_t>(run_of(type), kGpuVectorWidth, kMaxRegisterRun);
  tile_stage(sketch, stage, direct_hierarchy(stage, in_runs ? run : 0), prefix);
  if (stage.reduces()) limit_unrolling(sketch, stage, prefix);
}

void direct_rule(const Computation& computation, const Target& /*target*/, std::vector<Sketch>& sketches) {
  const Stage& heaviest = heaviest_stage(computation);
  const bool has_runs = allows_runs(heaviest) && !matrices_of(computation, heaviest);
  for (const bool in_runs : {true, false}) {
    if (in_runs && !has_runs) continue;
    Sketch& sketch = sketches.emplace_back(
        Sketch{.name = in_runs ? "runs" : "direct", .restated = computation, .pretrained = false});
    for (const Stage& stage : computation.stages)
      bind_directly(sketch, stage, knob_prefix(computation, stage), in_runs);
  }
}

}  // namespace runnel::gpu
