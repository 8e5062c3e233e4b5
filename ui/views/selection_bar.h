#pragma once

#include <QWidget>

#include "ui/models/workbench.h"

class QCheckBox;
class QComboBox;
class QLabel;

namespace runnel::ui {

/// Shows and changes the selected task and trial, above every page.
class SelectionBar : public QWidget {
  Q_OBJECT

 public:
  explicit SelectionBar(Workbench& bench);

 private:
  void refresh(Changes changes);

  Workbench& bench_;
  QComboBox* task_;
  QLabel* trial_;
  QCheckBox* follow_;
};

}  // namespace runnel::ui
