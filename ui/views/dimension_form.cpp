#include "ui/views/dimension_form.h"

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

DimensionForm::DimensionForm() : form_(new QFormLayout(this)) {
  form_->setContentsMargins({});
  hide();
}

void DimensionForm::ask_for(const std::vector<std::string>& names) {
  while (form_->rowCount() > 0) form_->removeRow(0);
  fields_.clear();
  for (const std::string& name : names) {
    QSpinBox* field =
        with_tip(named<QSpinBox>(("dimension_" + name).c_str()),
                 tr("The model leaves this size open. Its kernels are tuned for the one that you give."));
    field->setRange(-1, INT_MAX);
    field->setSpecialValueText(tr("Give a size"));
    field->setValue(-1);
    auto* label = new QLabel(tr("Size of %1").arg(qt(printable(name))));
    label->setTextFormat(Qt::PlainText);
    form_->addRow(label, field);
    fields_.emplace_back(name, field);
    connect(field, &QSpinBox::valueChanged, this, &DimensionForm::edited);
  }
  setVisible(!names.empty());
}

DimensionBindings DimensionForm::sizes() const {
  DimensionBindings given;
  for (const auto& [name, field] : fields_) {
    if (field->value() >= 0) given[name] = field->value();
  }
  return given;
}

QStringList DimensionForm::missing() const {
  QStringList names;
  for (const auto& [name, field] : fields_) {
    if (field->value() < 0) names << qt(printable(name));
  }
  return names;
}

}  // namespace runnel::ui
