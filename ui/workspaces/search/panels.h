#pragma once

#include "ui/workspaces/workspace.h"

namespace runnel::ui {

// Each is in the file of its name.
MakePanel convergence_panel, landscape_panel;
Panel* trials_panel(Selection& selection, QMenu* exports);

}  // namespace runnel::ui
