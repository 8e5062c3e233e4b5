#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {

Workspace* workbench_workspace(Selection& selection, const SteeringMenu& steering) {
  using Dock = Workspace::Dock;
  const Dock knobs{"knobs_panel", Workspace::tr("Knobs"), knobs_panel(selection)};
  const Dock limits{"limits_panel", Workspace::tr("Limits"), limits_panel(selection)};
  const Dock nest{"nest_panel", Workspace::tr("Loops"), nest_panel(selection)};
  const Dock formulas{"formulas_panel", Workspace::tr("Formulas"), formulas_panel(selection)};
  const Dock diagnosis{"diagnosis_panel", Workspace::tr("Diagnosis"), diagnosis_panel(selection)};
  const Dock launch{"launch_panel", Workspace::tr("Launch"), launch_panel(selection)};
  return new Workspace(Qt::Horizontal,
                       {{5, {{1, {knobs}}}}, {12, {{3, {nest, formulas, diagnosis, launch}}, {1, {limits}}}}},
                       draft_panel(selection, steering.pin()));
}

}  // namespace runnel::ui
