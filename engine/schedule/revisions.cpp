#include "engine/schedule/revisions.h"

#include "engine/schedule/hidden.h"
#include "engine/schedule/summation.h"
#include "engine/tensor/typing.h"

namespace runnel {

static bool sums_floats(const Computation& computation) {
  return is_floating(reduction_type(computation.tensors, computation.stages.front()));
}

// Rows are only ever added, at the end: logs store how many of them a sketch had seen.
std::vector<RuleChange> changes_to(DeviceKind kind, const std::string& sketch) {
  std::vector<RuleChange> changes{
      {{},
       "",
       Effect::KeepsLoops,
       "evaluates means, long sums and the tails of functions more accurately",
       is_evaluated_with_care},
      {DeviceKind::Cpu, "fused", Effect::ChangesKnobs,
       "skips no keys where a finite mask may cover a whole row", has_finite_mask_that_hides_nothing},
      {DeviceKind::Cpu, "winograd", Effect::KeepsLoops, "guards Winograd's method against wild inputs",
       sums_floats},
  };
  std::erase_if(changes, [&](const RuleChange& change) {
    return change.kind.value_or(kind) != kind || !sketch.starts_with(change.sketches);
  });
  return changes;
}

}  // namespace runnel
