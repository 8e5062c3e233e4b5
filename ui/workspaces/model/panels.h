#pragma once

#include "ui/workspaces/workspace.h"

namespace runnel::ui {

// Each is in the file of its name.
MakePanel head_panel, layers_panel, accuracy_panel, timeline_panel, graph_panel, progress_panel,
    roofline_panel, sizes_panel;

}  // namespace runnel::ui
