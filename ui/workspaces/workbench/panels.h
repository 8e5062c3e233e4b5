#pragma once

#include "ui/workspaces/workspace.h"

namespace runnel::ui {

// Each is in the file of its name.
Panel* draft_panel(Selection& selection, QAction* pin);
MakePanel knobs_panel, limits_panel, nest_panel, formulas_panel, diagnosis_panel, launch_panel, tiles_panel,
    code_panel;
/// A second code panel, which opens on the source.
MakePanel source_panel;

}  // namespace runnel::ui
