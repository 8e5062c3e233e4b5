#pragma once

#include <QFormLayout>
#include <QLineEdit>

#include "engine/graph/given_inputs.h"

namespace runnel::ui {

/// A field for each symbolic dimension of a workload. They start empty, and it is hidden while there is none.
class DimensionForm : public QWidget {
  Q_OBJECT

 public:
  DimensionForm();

  void ask_for(const std::vector<std::string>& names);
  // Those that have been given. Both throw `InputError` for a text that cannot be read.
  DimensionBindings sizes() const { return parse_dimensions(items(&Field::size)); }
  TypicalSizes typical() const { return parse_typical(items(&Field::typical)); }
  QStringList missing() const;

 signals:
  void edited();

 private:
  struct Field {
    std::string name;
    QLineEdit *size, *typical;
  };

  std::vector<std::string> items(QLineEdit* Field::* which) const;

  QFormLayout* form_;
  std::vector<Field> fields_;
};

}  // namespace runnel::ui
