#pragma once

#include "ui/workspaces/workspace.h"

namespace runnel::ui {

// Each is in the file of its name.
MakePanel compare_panel;

}  // namespace runnel::ui
