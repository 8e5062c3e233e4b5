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
  const Dock tiles{"tiles_panel", Workspace::tr("Tiles"), tiles_panel(selection)};
  const Dock code{"code_panel", Workspace::tr("Code"), code_panel(selection)};
  const Dock source{"source_panel", Workspace::tr("Source"), source_panel(selection)};
  const Workspace::Lane left{4, {{1, {knobs}}}};
  const Workspace::Lane middle{7, {{3, {nest}}, {2, {tiles, limits, launch}}}};
  const Workspace::Lane right{6, {{1, {formulas, diagnosis}}, {1, {code, source}}}};
  return new Workspace(Qt::Horizontal, {left, middle, right}, draft_panel(selection, steering.pin()));
}

}  // namespace runnel::ui
