#include "ui/widgets/size_sliders.h"

#include <QHBoxLayout>
#include <QLabel>
#include <QSlider>
#include <QSpinBox>

#include "sessions/analysis/ranges.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

SizeSliders::SizeSliders(Selection& selection) : selection_(selection) {
  (new QHBoxLayout(this))->setContentsMargins({});
  connect(&selection, &Selection::changed, this, &SizeSliders::refresh);
  refresh(kEverything);
}

void SizeSliders::add_slider(const std::string& name, const SizeRange& range) {
  constexpr int kSliderLetters = 14;
  const QString tip =
      tr("The size at which all panels show the model. Measured times are those of the nearest "
         "size that was timed.");
  QSlider* slider = sliders_[name] = with_tip(named<QSlider>(("size_" + name).c_str(), Qt::Horizontal), tip);
  slider->setRange(static_cast<int>(range.low), static_cast<int>(range.high));
  slider->setMaximumWidth(kSliderLetters * fontMetrics().averageCharWidth());
  QSpinBox* number = with_tip(new QSpinBox, tip);
  number->setRange(slider->minimum(), slider->maximum());
  number->setKeyboardTracking(false);
  auto* label = new QLabel(qt(name));
  label->setTextFormat(Qt::PlainText);
  for (QWidget* part : std::initializer_list<QWidget*>{label, slider, number}) {
    part->setAccessibleName(qt(name));
    layout()->addWidget(part);
  }
  connect(slider, &QSlider::valueChanged, number, &QSpinBox::setValue);
  connect(number, &QSpinBox::valueChanged, slider, &QSlider::setValue);
  slider->setValue(static_cast<int>(selection_.sizes().at(name)));
  connect(slider, &QSlider::valueChanged, this,
          [this, name](int value) { selection_.select_size(name, value); });
}

void SizeSliders::refresh(Changes changes) {
  if (changes.testFlag(kSession)) {
    qDeleteAll(findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
    sliders_.clear();
    for (const auto& [name, range] : named_sizes_of(selection_.state().header())) add_slider(name, range);
    if (parent() != nullptr || sliders_.empty()) setVisible(!sliders_.empty());
  }
  for (const auto& [name, slider] : sliders_) slider->setValue(static_cast<int>(selection_.sizes().at(name)));
}

}  // namespace runnel::ui
