#include "ui/widgets/layouts.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {

Workspace* model_workspace(Selection& selection, const SteeringMenu& steering) {
  Panel* table = layers_panel(selection);
  const Workspace::Tabs layers{
      5,
      {{"layers_panel", Workspace::tr("Layers"), column({steering.make_buttons(), table}, table)},
       {"accuracy_panel", Workspace::tr("Accuracy"), accuracy_panel(selection)}}};
  const Workspace::Tabs pictures{1,
                                 {{"graph_panel", Workspace::tr("Graph"), graph_panel(selection)},
                                  {"progress_panel", Workspace::tr("Progress"), progress_panel(selection)},
                                  {"roofline_panel", Workspace::tr("Roofline"), roofline_panel(selection)},
                                  {"sizes_panel", Workspace::tr("Sizes"), sizes_panel(selection)}}};
  const Workspace::Tabs timeline{
      2, {{"timeline_panel", Workspace::tr("Timeline of one run"), timeline_panel(selection)}}};
  return new Workspace(Qt::Horizontal, {{2, {layers, timeline}}, {1, {pictures}}}, head_panel(selection));
}

}  // namespace runnel::ui
