#pragma once

#include <QFont>
#include <QPalette>
#include <cmath>
#include <functional>
#include <optional>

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

/// "name = formula", or a name alone, with a note after it.
struct Equation {
  std::string name{};
  std::optional<Formula> formula{};
  FormulaNames names{};  ///< Of the formula's symbols.
  std::string note{};
  std::vector<std::string> knobs{};
  std::string selected_knob{};
  /// Writes each step and kink as the curve that smoothing puts in its place.
  bool smoothed = false;

  bool operator==(const Equation&) const = default;
};

/// Sets an equation as on paper: fractions, powers, brackets for rounding, and the knobs in colour.
struct Typesetter {
  QFont font;
  QPalette palette;
  const Equation& equation;
  /// No line is wider. A fraction or a bracket that would be is written in line, where it can be broken.
  double width = HUGE_VAL;

  /// It takes as many as it needs.
  std::vector<MathBox> lines() const;

 private:
  MathBox text(const QString& content, const QColor& colour, const QFont& face) const;
  MathBox plain(const QString& content) const;
  MathBox symbol(const Formula& formula) const;
  MathBox power(const Formula& base, int exponent) const;
  MathBox operand(const Formula& formula, int binding) const;
  MathBox call(const QString& function, std::span<const Formula> arguments) const;
  MathBox fraction(MathBox top, MathBox bottom) const;
  MathBox fenced(char kind, MathBox inside) const;
  MathBox exact(const Formula& formula) const;
  MathBox spelled_out(const Formula& formula) const;
};

}  // namespace runnel::ui
