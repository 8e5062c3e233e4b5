#pragma once

#include "ui/models/graph_layout.h"

namespace runnel::ui {

/// An edge to the next row is a straight line. Any other takes a lane beside the rows that it passes: on the
/// right if it leads down, and else on the left. Only edges from one box share a lane. `boxes` are in rows
/// from the top, each from the left, and `line` is the height of a line of text.
std::vector<GraphLayout::Arrow> route_arrows(const std::vector<GraphLayout::Box>& boxes,
                                             const std::set<std::pair<size_t, size_t>>& edges, double line);

}  // namespace runnel::ui
