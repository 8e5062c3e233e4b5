#pragma once

#include "ui/charts/landscape_chart.h"
#include "ui/pages/page.h"

class QComboBox;
class QPushButton;
class QSpinBox;

namespace runnel::ui {

class Plot;

/// The predicted cost over two knobs, and the search's way through it.
class LandscapePage : public Page {
 public:
  explicit LandscapePage(Workbench& bench);

 private:
  void refresh(Changes changes) override;
  void list_knobs();
  void survey();
  void draw();
  void replay();

  QComboBox* across_;
  QComboBox* up_;
  QSpinBox* round_;
  QPushButton* replay_;
  QLabel* caption_;
  Plot* plot_;
  std::optional<Landscape> land_;
  LandscapeView view_{};
  std::vector<size_t> rounds_;
  QTimer frames_;
};

}  // namespace runnel::ui
