#include "ui/workspaces/compare/panels.h"

namespace runnel::ui {

Workspace* compare_workspace(Selection& selection) {
  auto* pairing = new Pairing(selection);
  const Workspace::Tabs choosers{
      1,
      {{"compare_panel", Workspace::tr("Two trials"), two_trials_panel(selection, *pairing)},
       {"two_sessions_panel", Workspace::tr("Two sessions"), two_sessions_panel(selection, *pairing)}}};
  const Workspace::Tabs views{
      1,
      {{"aligned_nests_panel", Workspace::tr("Loop nests"), aligned_nests_panel(selection, *pairing)},
       {"aligned_code_panel", Workspace::tr("Machine code"), aligned_code_panel(selection, *pairing)},
       {"feature_differences_panel", Workspace::tr("Features"),
        feature_differences_panel(selection, *pairing)}}};
  auto* workspace = new Workspace(Qt::Vertical, {{4, {choosers}}, {5, {views}}});
  pairing->setParent(workspace);
  return workspace;
}

}  // namespace runnel::ui
