#pragma once

#include "ui/workspaces/search/search_panel.h"
#include "ui/workspaces/workspace.h"

namespace runnel::ui {

using MakeBrushedPanel = Panel*(Selection&, SharedBrush&);

// Each is in the file of its name.
MakePanel importance_panel, sketches_panel;
MakeBrushedPanel convergence_panel, forecasts_panel, landscape_panel, parallel_panel;
Panel* trials_panel(Selection& selection, SharedBrush& brush, QMenu* exports);

}  // namespace runnel::ui
