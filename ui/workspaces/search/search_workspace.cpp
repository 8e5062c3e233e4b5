#include "ui/workspaces/search/panels.h"

namespace runnel::ui {

Workspace* search_workspace(Selection& selection, QMenu* exports) {
  return new Workspace(
      Qt::Vertical,
      {{3,
        {{1,
          {{"convergence_panel", Workspace::tr("Convergence"), convergence_panel(selection)},
           {"landscape_panel", Workspace::tr("Landscape"), landscape_panel(selection)}}}}},
       {2, {{1, {{"trials_panel", Workspace::tr("Trials"), trials_panel(selection, exports)}}}}}});
}

}  // namespace runnel::ui
