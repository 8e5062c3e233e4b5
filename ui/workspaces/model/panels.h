#pragma once

#include "ui/workspaces/workspace.h"

namespace runnel::ui {

// Each is in the file of its name.
MakePanel overview_panel, graph_panel, sizes_panel;

}  // namespace runnel::ui
