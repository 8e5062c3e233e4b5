#pragma once

#include <QWidget>

#include "ui/models/selection.h"

class QSlider;

namespace runnel::ui {

/// A slider and a number for each named size of the selected task. It is hidden while the task has none.
class SizeSliders : public QWidget {
  Q_OBJECT

 public:
  explicit SizeSliders(Selection& selection);

 private:
  void refresh(Changes changes);

  Selection& selection_;
  std::map<std::string, QSlider*> sliders_;
};

}  // namespace runnel::ui
