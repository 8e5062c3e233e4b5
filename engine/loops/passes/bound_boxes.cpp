// A padded read of a box is checked against the box's own shape. Where the box has room past the end of its
// tensor, the position in the tensor must decide too.
#include "engine/loops/passes/editing.h"

namespace runnel::passes {

void bound_boxes(LoopNest& nest, const Placement& /*placement*/, const PlacedStage& stage) {
  const Access& box = stage.scheduled->stage.target;
  for (size_t d = 0; stage.scheduled->site && d < box.indices.size(); ++d) {
    const AxisWindow& window = stage.windows.at(box.indices[d].name());
    if (!window.spare_from) continue;
    const auto bounded = [&, end = *window.spare_from](const Access& read) {
      if (read.tensor != box.tensor || !read.is_checked(d)) return Value::load(read);
      return select(Value::index(less(window.origin + read.indices[d], end)), Value::load(read), read.fill);
    };
    for (Region& region : nest.compute)
      for_each<Store>(region.body, [&](Store& store) { store.value = map_loads(store.value, bounded); });
  }
}

}  // namespace runnel::passes
