#include "ui/widgets/formula_view.h"

#include <QAction>
#include <QClipboard>
#include <QGuiApplication>
#include <QPaintEvent>
#include <QPainter>

#include "ui/models/text.h"

namespace runnel::ui {

constexpr int kMargin = 10;
/// The prior has hundreds, which would take too long to set at once.
constexpr size_t kPartsAtOnce = 12;

FormulaView::FormulaView(const char* name, bool smoothed) : smoothed_(smoothed) {
  setObjectName(name);
  setBackgroundRole(QPalette::Base);
  setContextMenuPolicy(Qt::ActionsContextMenu);
  connect(addAction(tr("Copy the exact formula as text")), &QAction::triggered, this,
          [this] { QGuiApplication::clipboard()->setText(plain_text()); });
}

void FormulaView::show_formula(std::shared_ptr<const FormulaSheet> sheet, size_t quantity,
                               std::vector<std::string> knobs, std::string selected_knob) {
  if (quantity != quantity_ || shown_parts_ == 0) shown_parts_ = kPartsAtOnce;
  sheet_ = std::move(sheet);
  quantity_ = quantity;
  knobs_ = std::move(knobs);
  selected_knob_ = std::move(selected_knob);
  typeset();
}

QString FormulaView::plain_text() const {
  if (!sheet_) return {};
  const Quantity& quantity = sheet_->quantities[quantity_];
  return qt(quantity.name + " = " + to_string(quantity.formula, sheet_->part_names) + "\n" +
            definitions_text({&quantity, 1}, sheet_->part_names));
}

void FormulaView::typeset() {
  lines_.clear();
  left_out_ = 0;
  if (sheet_) {
    const Typesetter setter{font(),
                            palette(),
                            sheet_->part_names,
                            knobs_,
                            selected_knob_,
                            smoothed_,
                            std::max(width() - 2.0 * kMargin, 200.0)};
    const Quantity& quantity = sheet_->quantities[quantity_];
    lines_ = setter.equation(quantity.name, quantity.formula);
    const std::vector<Formula> parts = named_parts(quantity.formula, sheet_->part_names);
    left_out_ = parts.size() - std::min(parts.size(), shown_parts_);
    for (const Formula& part : std::span(parts).first(parts.size() - left_out_))
      std::ranges::move(setter.equation({}, part), std::back_inserter(lines_));
  }
  double tall = kMargin + (left_out_ > 0 ? 2 * fontMetrics().height() : 0);
  for (const MathBox& line : lines_) tall += line.above + line.below + kMargin;
  setMinimumHeight(static_cast<int>(tall));
  update();
}

void FormulaView::paintEvent(QPaintEvent* event) {
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  double top = kMargin;
  for (const MathBox& line : lines_) {
    const double bottom = top + line.above + line.below;
    if (bottom >= event->rect().top() && top <= event->rect().bottom())
      line.paint(painter, {kMargin, top + line.above});
    top = bottom + kMargin;
  }
  painter.setFont(font());
  painter.setPen(palette().placeholderText().color());
  if (lines_.empty()) painter.drawText(rect(), Qt::AlignCenter, tr("Select a formula."));
  if (left_out_ > 0) {
    painter.drawText(QPointF(kMargin, top + fontMetrics().ascent()),
                     tr("There are %1 more parts. A click shows the next ones.").arg(left_out_));
  }
}

void FormulaView::resizeEvent(QResizeEvent* event) {
  if (event->size().width() != event->oldSize().width()) typeset();
}

void FormulaView::mousePressEvent(QMouseEvent* event) {
  if (left_out_ == 0 || event->button() != Qt::LeftButton) return;
  shown_parts_ += kPartsAtOnce;
  typeset();
}

void FormulaView::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange || event->type() == QEvent::FontChange) typeset();
  QWidget::changeEvent(event);
}

}  // namespace runnel::ui
