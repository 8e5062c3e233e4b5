#pragma once

#include <QWidget>

#include "sessions/analysis/formula_sheet.h"
#include "ui/widgets/typesetter.h"

namespace runnel::ui {

/// One quantity's formula, with the definitions of its named parts below it. It belongs in a scroll area.
class FormulaView : public QWidget {
 public:
  FormulaView(const char* name, bool smoothed);

  /// A null sheet clears it.
  void show_formula(std::shared_ptr<const FormulaSheet> sheet, size_t quantity,
                    std::vector<std::string> knobs, std::string selected_knob);
  /// All of it, as the command line prints it.
  QString plain_text() const;
  const std::vector<MathBox>& lines() const { return lines_; }

 protected:
  void paintEvent(QPaintEvent* event) override;
  void changeEvent(QEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;

 private:
  void typeset();

  bool smoothed_;
  std::shared_ptr<const FormulaSheet> sheet_;
  size_t quantity_ = 0;
  std::vector<std::string> knobs_;
  std::string selected_knob_;
  std::vector<MathBox> lines_;
  size_t shown_parts_ = 0;
  size_t left_out_ = 0;
};

}  // namespace runnel::ui
