#pragma once

#include "ui/workspaces/workspace.h"

namespace runnel::ui {

// Each is in the file of its name.
MakePanel editor_panel, nest_panel, formulas_panel, diagnosis_panel, launch_panel;

}  // namespace runnel::ui
