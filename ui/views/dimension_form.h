#pragma once

#include <QFormLayout>
#include <QSpinBox>

#include "engine/graph/given_inputs.h"

namespace runnel::ui {

/// A field for each symbolic dimension of a workload. They start empty, and it is hidden while there is none.
class DimensionForm : public QWidget {
  Q_OBJECT

 public:
  DimensionForm();

  void ask_for(const std::vector<std::string>& names);
  /// Those that have been given.
  DimensionBindings sizes() const;
  QStringList missing() const;

 signals:
  void edited();

 private:
  QFormLayout* form_;
  std::vector<std::pair<std::string, QSpinBox*>> fields_;
};

}  // namespace runnel::ui
