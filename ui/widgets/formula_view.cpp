#include "ui/widgets/formula_view.h"

#include <QPainter>
#include <QResizeEvent>

namespace runnel::ui {

constexpr int kMargin = 6;
constexpr int kLineGap = 2;

FormulaView::FormulaView(const char* name) {
  setObjectName(name);
  setBackgroundRole(QPalette::Base);
}

void FormulaView::show_equation(Equation equation) {
  if (equation == equation_) return;
  equation_ = std::move(equation);
  typeset();
}

void FormulaView::typeset() {
  lines_ = Typesetter{font(), palette(), equation_, std::max(width() - 2.0 * kMargin, 200.0)}.lines();
  double tall = 2 * kMargin;
  for (const MathBox& line : lines_) tall += line.above + line.below + kLineGap;
  setMinimumHeight(static_cast<int>(tall));
  update();
}

void FormulaView::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  double top = kMargin;
  for (const MathBox& line : lines_) {
    line.paint(painter, {kMargin, top + line.above});
    top += line.above + line.below + kLineGap;
  }
}

void FormulaView::resizeEvent(QResizeEvent* event) {
  if (event->size().width() != event->oldSize().width()) typeset();
}

void FormulaView::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange || event->type() == QEvent::FontChange) typeset();
  QWidget::changeEvent(event);
}

}  // namespace runnel::ui
