#pragma once

#include <QWidget>

#include "ui/models/selection.h"

class QSlider;

namespace runnel::ui {

/// A slider and a number for each named size of the workload, on one line. It is hidden while there is none.
class SizeSliders : public QWidget {
  Q_OBJECT

 public:
  explicit SizeSliders(Selection& selection);

 private:
  void refresh(Changes changes);
  void add_slider(const std::string& name, const SizeRange& range);

  Selection& selection_;
  std::map<std::string, QSlider*> sliders_;
};

}  // namespace runnel::ui
