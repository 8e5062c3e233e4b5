#include "ui/workspaces/search/panels.h"

namespace runnel::ui {

Workspace* search_workspace(Selection& selection, QMenu* exports) {
  auto* brush = new SharedBrush(selection);
  const Workspace::Tabs descent{
      5, {{"landscape_panel", Workspace::tr("Descent"), landscape_panel(selection, *brush)}}};
  const Workspace::Tabs plots{
      6,
      {{"convergence_panel", Workspace::tr("Convergence"), convergence_panel(selection, *brush)},
       {"parallel_panel", Workspace::tr("Parallel coordinates"), parallel_panel(selection, *brush)},
       {"forecasts_panel", Workspace::tr("Forecasts"), forecasts_panel(selection, *brush)}}};
  const Workspace::Tabs trials{
      7, {{"trials_panel", Workspace::tr("Trials"), trials_panel(selection, *brush, exports)}}};
  const Workspace::Tabs findings{
      4,
      {{"importance_panel", Workspace::tr("Importance"), importance_panel(selection)},
       {"sketches_panel", Workspace::tr("Sketches"), sketches_panel(selection)}}};
  auto* workspace = new Workspace(Qt::Vertical, {{3, {descent, plots}}, {2, {trials, findings}}});
  brush->setParent(workspace);
  return workspace;
}

}  // namespace runnel::ui
