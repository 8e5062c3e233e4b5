#pragma once

#include <QWidget>

#include "ui/models/workbench.h"

class QSlider;

namespace runnel::ui {

/// A slider and a number for each named size of the selected task. It is hidden while the task has none.
class SizeSliders : public QWidget {
  Q_OBJECT

 public:
  explicit SizeSliders(Workbench& bench);

 private:
  void refresh(Changes changes);

  Workbench& bench_;
  std::map<std::string, QSlider*> sliders_;
};

}  // namespace runnel::ui
