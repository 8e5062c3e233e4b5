#pragma once

#include "ui/workspaces/compare/pairing.h"
#include "ui/workspaces/workspace.h"

namespace runnel::ui {

using MakeComparePanel = Panel*(Selection&, Pairing&);

// These choose the pair.
MakeComparePanel two_trials_panel;
MakeComparePanel two_sessions_panel;
// These show it. The first two are in aligned_panels.cpp.
MakeComparePanel aligned_nests_panel;
MakeComparePanel aligned_code_panel;
MakeComparePanel feature_differences_panel;

}  // namespace runnel::ui
