#pragma once

#include "ui/charts/convergence_chart.h"
#include "ui/pages/page.h"

class QComboBox;
class QPushButton;

namespace runnel::ui {

class Plot;

/// How one task's search goes, how well the model foresees it, and how near the limits the tasks are.
class ConvergencePage : public Page {
 public:
  explicit ConvergencePage(Workbench& bench);
  bool busy() const override { return reader_.busy(); }

 private:
  void refresh(Changes changes) override;
  void draw_convergence();
  void add_overlay(const QString& folder);

  QComboBox* across_;
  QComboBox* up_;
  QPushButton* clear_;
  Plot* convergence_;
  Plot* accuracy_;
  Plot* roofline_;
  std::vector<Overlay> overlays_;
  Jobs reader_;
};

}  // namespace runnel::ui
