#include "engine/backend/cpu/rules.h"
#include "engine/backend/cpu/stage_tiler.h"
#include "engine/schedule/structure.h"

namespace runnel::cpu {

void tiled_rule(const Computation& computation, const Target& target, std::vector<Sketch>& sketches) {
  if (!sketches.empty())
    return;  // Rows, a chain's groups or a matrix instruction do better wherever they can be used.
  const InstructionSet& isa = target.isa();
  const Stage& heaviest = heaviest_stage(computation);
  for (const CpuChoice& choice : cpu_choices(computation, heaviest, isa.lanes)) {
    Sketch sketch{choice.vector_axis.empty() ? "scalar" : choice.name()};
    for (const Stage& stage : computation.stages) {
      const CpuChoice own = &stage == &heaviest ? choice : cpu_choices(computation, stage, isa.lanes).front();
      tile_stage(sketch, computation, stage, own, isa);
    }
    sketches.push_back(std::move(sketch));
  }
}

}  // namespace runnel::cpu
