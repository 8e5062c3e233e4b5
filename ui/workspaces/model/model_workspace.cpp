#include "ui/workspaces/model/panels.h"

namespace runnel::ui {

Workspace* model_workspace(Selection& selection) {
  return new Workspace(
      Qt::Horizontal, {{3, {{1, {{"overview_panel", Workspace::tr("Overview"), overview_panel(selection)}}}}},
                       {2,
                        {{1,
                          {{"graph_panel", Workspace::tr("Graph"), graph_panel(selection)},
                           {"sizes_panel", Workspace::tr("Sizes"), sizes_panel(selection)}}}}}});
}

}  // namespace runnel::ui
