#pragma once

#include <QWidget>

#include "ui/models/selection.h"

class QCheckBox;
class QComboBox;
class QLabel;

namespace runnel::ui {

/// Shows and changes the selected task and trial, above every page.
class SelectionBar : public QWidget {
  Q_OBJECT

 public:
  explicit SelectionBar(Selection& selection);

 private:
  void refresh(Changes changes);

  Selection& selection_;
  QComboBox* task_;
  QLabel* trial_;
  QCheckBox* follow_;
};

}  // namespace runnel::ui
