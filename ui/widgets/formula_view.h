#pragma once

#include <QWidget>

#include "ui/widgets/typesetter.h"

namespace runnel::ui {

/// One typeset equation. It belongs in a scroll area.
class FormulaView : public QWidget {
 public:
  explicit FormulaView(const char* name);

  void show_equation(Equation equation);
  const Equation& equation() const { return equation_; }
  const std::vector<MathBox>& lines() const { return lines_; }

 protected:
  void paintEvent(QPaintEvent* event) override;
  void changeEvent(QEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

 private:
  void typeset();

  Equation equation_;
  std::vector<MathBox> lines_;
};

}  // namespace runnel::ui
