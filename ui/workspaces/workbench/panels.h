#pragma once

#include "ui/workspaces/workspace.h"

namespace runnel::ui {

// Each is in the file of its name.
MakePanel editor_panel, nest_panel, formulas_panel, diagnosis_panel;
MakePanel tiles_panel, code_panel;
/// A second code panel, which opens on the source.
MakePanel source_panel;

}  // namespace runnel::ui
