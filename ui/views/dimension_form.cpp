#include "ui/views/dimension_form.h"

#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>

#include "engine/support/text.h"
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
    const auto field = [&](const std::string& id, const QString& hint, const QString& tip) {
      QLineEdit* edit = with_tip(named<QLineEdit>(id.c_str()), tip);
      edit->setPlaceholderText(hint);
      connect(edit, &QLineEdit::textChanged, this, &DimensionForm::edited);
      return edit;
    };
    const Field& added = fields_.emplace_back(
        Field{name,
              field("dimension_" + name, tr("128, or 1..256"),
                    tr("The model leaves this size open. Give one size, a range, or a sum of other sizes.")),
              field("typical_" + name, tr("Typical sizes, as 8,40,128"),
                    tr("The sizes of a range that matter most. By default they are spread over it."))});
    auto* label = new QLabel(tr("Size of %1").arg(qt(printable(name))));
    label->setTextFormat(Qt::PlainText);
    form_->addRow(label, row({added.size, added.typical}, added.size));
    added.typical->setEnabled(false);
    connect(added.size, &QLineEdit::textChanged, added.typical,
            [typical = added.typical](const QString& text) { typical->setEnabled(text.contains("..")); });
  }
  setVisible(!names.empty());
}

std::vector<std::string> DimensionForm::items(QLineEdit* Field::* which) const {
  std::vector<std::string> given;
  for (const Field& field : fields_) {
    const QString text = (field.*which)->text().trimmed();
    if (!text.isEmpty() && (field.*which)->isEnabledTo(this))
      given.push_back(field.name + "=" + text.toStdString());
  }
  return given;
}

QStringList DimensionForm::missing() const {
  QStringList names;
  for (const Field& field : fields_) {
    // A name such as "past + tokens" may need no size of its own.
    if (field.size->text().trimmed().isEmpty() && field.name.find_first_of("+*") == std::string::npos)
      names << qt(printable(field.name));
  }
  return names;
}

}  // namespace runnel::ui
