#pragma once

#include <QFont>
#include <QPalette>
#include <cmath>
#include <functional>

#include "engine/formula/print.h"

class QPainter;

namespace runnel::ui {

/// A piece of typeset mathematics. It is painted from the left end of its middle line.
struct MathBox {
  double width = 0;
  double above = 0;
  double below = 0;
  std::function<void(QPainter&, QPointF)> paint;
  std::vector<MathBox> pieces{};  ///< If it is a line: the boxes between which it may be broken.
};

/// Sets formulas as on paper: fractions, brackets for rounding, named parts with indices, a colour for each
/// knob.
struct Typesetter {
  QFont font;
  QPalette palette;
  const FormulaNames& names;
  std::vector<std::string> knobs;
  std::string selected_knob;
  /// Writes each step and kink as the curve that smoothing puts in its place.
  bool smoothed = false;
  /// No line is wider. A fraction or a bracket that would be is written in line, where it can be broken.
  double width = HUGE_VAL;

  /// "name = formula", where the name is that of a part if `formula` is one and `name` is empty.
  /// It takes as many lines as it needs.
  std::vector<MathBox> equation(const std::string& name, const Formula& formula) const;

 private:
  MathBox text(const QString& content, const QColor& colour, const QFont& face) const;
  MathBox plain(const QString& content) const;
  MathBox symbol(const std::string& name) const;
  MathBox part_name(const std::string& name) const;
  MathBox operand(const Formula& formula, int binding) const;
  MathBox call(const QString& function, std::span<const Formula> arguments) const;
  MathBox fraction(MathBox top, MathBox bottom) const;
  MathBox fenced(char kind, MathBox inside) const;
  MathBox exact(const Formula& formula) const;
  MathBox spelled_out(const Formula& formula) const;
};

}  // namespace runnel::ui
