#include "ui/widgets/size_sliders.h"

#include <QHBoxLayout>
#include <QLabel>
#include <QSlider>
#include <QSpinBox>

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

SizeSliders::SizeSliders(Selection& selection) : selection_(selection) {
  (new QHBoxLayout(this))->setContentsMargins({});
  connect(&selection, &Selection::changed, this, &SizeSliders::refresh);
  refresh(kEverything);
}

void SizeSliders::refresh(Changes changes) {
  if (changes.testFlag(kTask)) {
    qDeleteAll(findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
    sliders_.clear();
    const NamedSizes sizes = selection_.task()
                                 ? selection_.state().tasks()[selection_.task().value()].computation.sizes()
                                 : NamedSizes{};
    for (const auto& [name, range] : sizes) {
      auto* slider = sliders_[name] =
          with_tip(named<QSlider>(("size_" + name).c_str(), Qt::Horizontal),
                   tr("One kernel serves the whole range. The figures on this page are for this size."));
      auto* number = new QSpinBox;
      slider->setRange(static_cast<int>(range.low), static_cast<int>(range.high));
      number->setRange(slider->minimum(), slider->maximum());
      number->setKeyboardTracking(false);
      auto* label = new QLabel(qt(name));
      label->setTextFormat(Qt::PlainText);
      for (QWidget* part : std::initializer_list<QWidget*>{label, slider, number}) layout()->addWidget(part);
      connect(slider, &QSlider::valueChanged, number, &QSpinBox::setValue);
      connect(number, &QSpinBox::valueChanged, slider, &QSlider::setValue);
      slider->setValue(static_cast<int>(selection_.sizes().at(name)));
      connect(slider, &QSlider::valueChanged, this,
              [this, size = name](int value) { selection_.select_size(size, value); });
    }
    if (parent() != nullptr || sizes.empty()) setVisible(!sizes.empty());
  }
  for (const auto& [name, slider] : sliders_) slider->setValue(static_cast<int>(selection_.sizes().at(name)));
}

}  // namespace runnel::ui
