#include "ui/widgets/knob_list.h"

#include <QKeyEvent>
#include <QSpinBox>
#include <QToolButton>
#include <QVBoxLayout>

#include "ui/models/text.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/knob_slider.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {
namespace {

constexpr int kMaxTypedValue = 999'999;

QToolButton* knob_tool(const std::string& kind, const Knob& knob, const QString& title, const QString& tip) {
  auto* tool = with_tip(named<QToolButton>((kind + "_" + knob.name).c_str()), title + ". " + tip);
  tool->setIcon(icon_named(qt(kind)));
  tool->setAutoRaise(true);
  tool->setAccessibleName(title);
  return tool;
}

}  // namespace

KnobList::KnobList(const std::vector<Knob>& knobs) {
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(6, 4, 6, 4);
  layout->setSpacing(2);
  for (const Knob& knob : knobs) layout->addWidget(add_row(knob), 1);
  layout->addStretch();
}

QWidget* KnobList::add_row(const Knob& knob) {
  const size_t k = rows_.size();
  const QString name = qt(knob.name);
  const Row& added = rows_.emplace_back(
      Row{knob.name, plain_label("", name), named<QSpinBox>(knob.name.c_str()), new KnobSlider(knob),
          knob_tool("lock", knob, tr("Lock %1").arg(name), tr("Descend and the other knobs leave it alone.")),
          knob_tool("sweep", knob, tr("Sweep %1").arg(name), tr("Times each of its legal values."))});
  // A long name gives way only after its meaning has.
  added.label->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Preferred);
  added.label->setMinimumWidth(1);
  QFont bold;
  bold.setBold(true);
  added.label->setFont(bold);
  added.field->setRange(1, kMaxTypedValue);
  added.field->setButtonSymbols(QAbstractSpinBox::NoButtons);
  added.field->setKeyboardTracking(false);
  added.field->setAlignment(Qt::AlignRight);
  added.field->setFocusPolicy(Qt::StrongFocus);
  added.field->setFixedWidth(fontMetrics().horizontalAdvance("000000"));
  added.field->setAccessibleName(name);
  added.lock->setCheckable(true);
  QLabel* meaning = plain_label("", qt(knob.meaning));
  meaning->setForegroundRole(QPalette::PlaceholderText);
  connect(added.slider, &QAbstractSlider::sliderPressed, this, [this, k] { emit grabbed(k); });
  connect(added.slider, &KnobSlider::moved_to, this, [this, k](int64_t value) { emit moved(k, value); });
  connect(added.slider, &QAbstractSlider::sliderReleased, this, &KnobList::released);
  connect(added.field, &QSpinBox::valueChanged, this, [this, k](int value) { emit typed(k, value); });
  connect(added.lock, &QToolButton::clicked, this,
          [this, k](bool is_locked) { emit lock_toggled(k, is_locked); });
  connect(added.sweep, &QToolButton::clicked, this, [this, k] { emit sweep_wanted(k); });

  QWidget* head = row({added.label, meaning, added.field, added.lock, added.sweep}, meaning);
  head->layout()->setSpacing(4);
  QWidget* both = column({head, added.slider}, added.slider);
  both->layout()->setSpacing(1);
  both->setMaximumHeight(7 * fontMetrics().height());
  const Interval range = range_of(knob);
  added.slider->setVisible(range.high > range.low);
  if (range.high <= range.low) both->setMaximumHeight(head->sizeHint().height());
  return both;
}

void KnobList::show_values(const KnobValues& values) {
  for (size_t k = 0; k < rows_.size(); ++k) {
    const QSignalBlocker quiet(rows_[k].field);
    if (rows_[k].field->value() != values[k]) rows_[k].field->setValue(static_cast<int>(values[k]));
  }
  show_positions({values.begin(), values.end()});
}

void KnobList::show_positions(const std::vector<double>& values) {
  for (size_t k = 0; k < rows_.size(); ++k) {
    if (rows_[k].slider->shown_value() != values[k]) rows_[k].slider->show_value(values[k]);
  }
}

void KnobList::show_curves(std::vector<KnobCurve> curves, const std::vector<std::vector<KnobMark>>& marks,
                           double own_ms) {
  constexpr double kSlowestShown = 2;
  Interval times{own_ms, kSlowestShown * own_ms};
  for (size_t k = 0; k < rows_.size(); ++k) {
    for (const KnobCurve::Stop& stop : curves[k].stops) times.low = std::min(times.low, stop.predicted_ms);
    for (const KnobMark& mark : marks[k]) times.low = std::min(times.low, mark.ms);
  }
  for (size_t k = 0; k < rows_.size(); ++k)
    rows_[k].slider->show_curve(std::move(curves[k]), marks[k], times);
}

void KnobList::show_state(const std::string& selected, const std::set<std::string>& locked, bool can_sweep) {
  for (const Row& each : rows_) {
    each.label->setForegroundRole(each.name == selected ? QPalette::Link : QPalette::WindowText);
    each.lock->setChecked(locked.contains(each.name));
    each.sweep->setEnabled(can_sweep && !each.slider->isHidden());
  }
}

// A slider leaves Up and Down to this.
void KnobList::keyPressEvent(QKeyEvent* event) {
  const ptrdiff_t way = event->key() == Qt::Key_Down ? 1 : event->key() == Qt::Key_Up ? -1 : 0;
  const auto focused =
      std::ranges::find(rows_, focusWidget(), [](const Row& each) -> QWidget* { return each.slider; });
  if (way == 0 || focused == rows_.end()) return event->ignore();
  for (ptrdiff_t at = focused - rows_.begin() + way; at >= 0 && at < std::ssize(rows_); at += way) {
    if (KnobSlider* next = rows_[static_cast<size_t>(at)].slider; next->isVisible()) return next->setFocus();
  }
}

}  // namespace runnel::ui
