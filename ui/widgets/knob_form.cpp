#include "ui/widgets/knob_form.h"

#include <QCheckBox>
#include <QGridLayout>
#include <QSpinBox>
#include <algorithm>

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {
namespace {

constexpr int kMaxTypedValue = 99'999'999;

class KnobField : public QSpinBox {
 public:
  explicit KnobField(std::function<std::vector<int64_t>()> choices) : choices_(std::move(choices)) {
    setRange(1, kMaxTypedValue);
    setAlignment(Qt::AlignRight);
  }

  void stepBy(int steps) override {
    const std::vector<int64_t> choices = choices_();
    const auto [below, above] = std::ranges::equal_range(choices, value());
    const ptrdiff_t place = steps > 0 ? above - choices.begin() + steps - 1 : below - choices.begin() + steps;
    setValue(static_cast<int>(
        choices[static_cast<size_t>(std::clamp<ptrdiff_t>(place, 0, std::ssize(choices) - 1))]));
  }

 private:
  std::function<std::vector<int64_t>()> choices_;
};

}  // namespace

KnobForm::KnobForm() {
  auto* layout = new QVBoxLayout(this);
  layout->addStretch();
}

void KnobForm::rebuild() {
  delete grid_;
  fields_.clear();
  locks_.clear();
  grid_ = new QWidget;
  auto* layout = new QGridLayout(grid_);
  layout->setContentsMargins({});
  layout->setColumnStretch(3, 1);
  for (const Knob& knob : subject_->knobs()) {
    const size_t k = fields_.size();
    QSpinBox* field = fields_.emplace_back(named<KnobField>(knob.name.c_str(), [this, k] {
      return choices_for(subject_->knobs(), k, subject_->schedule.knobs, Snap::EvenSplits);
    }));
    locks_.push_back(with_tip(named<QCheckBox>(("lock_" + knob.name).c_str(), tr("Lock")),
                              tr("A search from here leaves this knob alone.")));
    QLabel* meaning = plain_label("", qt(knob.meaning));
    meaning->setWordWrap(true);
    int column = 0;
    for (QWidget* widget :
         std::initializer_list<QWidget*>{label_for(field, qt(knob.name)), field, locks_.back(), meaning}) {
      layout->addWidget(widget, static_cast<int>(k), column++);
    }
    connect(field, &QSpinBox::valueChanged, this, [this, k](int value) { emit edited(k, value); });
  }
  static_cast<QVBoxLayout*>(this->layout())->insertWidget(0, grid_);
}

void KnobForm::show_subject(const Subject& subject) {
  const bool same_sketch =
      subject_ && subject_->space == subject.space && subject_->schedule.sketch == subject.schedule.sketch;
  subject_ = subject;
  if (!same_sketch) rebuild();
  for (size_t k = 0; k < fields_.size(); ++k) {
    const QSignalBlocker quiet(fields_[k]);
    const auto value = static_cast<int>(std::min<int64_t>(subject.schedule.knobs[k], kMaxTypedValue));
    if (fields_[k]->value() != value) fields_[k]->setValue(value);
  }
}

std::set<std::string> KnobForm::locked() const {
  std::set<std::string> names;
  for (size_t k = 0; k < locks_.size(); ++k) {
    if (locks_[k]->isChecked()) names.insert(subject_->knobs()[k].name);
  }
  return names;
}

}  // namespace runnel::ui
