#pragma once

#include "engine/graph/edge.h"
#include "engine/tensor/operators.h"

/// Layers that slide a window, for models and operator strings alike.
namespace runnel {

/// As `add_node`, for a kernel that likes its channels last. Its name tells the size of `window`.
Edge add_window_node(const std::string& label, const Computation& computation, const Edges& operands,
                     const operators::Window& window, std::optional<DataType> type = {});

/// A transposed convolution of floats, as one ordinary convolution for each position within a stride. That is
/// for windows where the one kernel `transposed` would spread an infinity or a NaN. It gives nothing for the
/// others, and for weights that do not fit.
std::optional<Edge> convolve_uneven_phases(const Computation& transposed, Edge x, Edge w,
                                           const std::vector<operators::Window>& windows, int64_t groups);

}  // namespace runnel
