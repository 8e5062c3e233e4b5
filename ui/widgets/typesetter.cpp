#include "ui/widgets/typesetter.h"

#include <QFontMetricsF>
#include <QPainter>
#include <QPainterPath>
#include <algorithm>

#include "ui/models/text.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

/// How tightly an operator holds its operands. Whatever has brackets or a bar of its own holds best.
constexpr int kLoose = 0, kComparison = 1, kSum = 2, kProduct = 3, kTight = 4;

int binding_of(Op op, bool smoothed) {
  switch (op) {
    case Op::Less:
    case Op::Equal: return smoothed ? kTight : kComparison;
    case Op::And: return smoothed ? kProduct : kLoose;
    case Op::Mod: return smoothed ? kTight : kComparison;
    case Op::Add:
    case Op::Sub: return kSum;
    case Op::Mul: return kProduct;
    default: return kTight;
  }
}

constexpr double kContinuationIndent = 28;

MathBox in_line(const std::vector<MathBox>& boxes) {
  std::vector<MathBox> pieces;
  for (const MathBox& box : boxes) {
    box.pieces.empty() ? pieces.push_back(box)
                       : void(pieces.insert(pieces.end(), box.pieces.begin(), box.pieces.end()));
  }
  MathBox line{.paint = {}, .pieces = pieces};
  for (const MathBox& piece : pieces) {
    line.width += piece.width;
    line.above = std::max(line.above, piece.above);
    line.below = std::max(line.below, piece.below);
  }
  line.paint = [pieces = std::move(pieces)](QPainter& painter, QPointF at) {
    for (const MathBox& piece : pieces) {
      piece.paint(painter, at);
      at.rx() += piece.width;
    }
  };
  return line;
}

/// One bracket: '(' , 'c' for a ceiling or 'f' for a floor. Its ends point from `back` towards `tip`.
QPainterPath bracket(char kind, double back, double tip, double top, double bottom) {
  QPainterPath path({kind == 'f' ? back : tip, top});
  if (kind == '(') {
    path.quadTo(2 * back - tip, (top + bottom) / 2, tip, bottom);
    return path;
  }
  path.lineTo(back, top);
  path.lineTo(back, bottom);
  if (kind == 'f') path.lineTo(tip, bottom);
  return path;
}

}  // namespace

MathBox Typesetter::text(const QString& content, const QColor& colour, const QFont& face) const {
  const QFontMetricsF metrics(face);
  const double baseline = QFontMetricsF(font).xHeight() * 0.6;
  return {metrics.horizontalAdvance(content), metrics.ascent() - baseline, metrics.descent() + baseline,
          [=](QPainter& painter, QPointF at) {
            painter.setFont(face);
            painter.setPen(colour);
            painter.drawText(at + QPointF(0, baseline), content);
          }};
}

MathBox Typesetter::plain(const QString& content) const {
  return text(content, palette.text().color(), font);
}

MathBox Typesetter::symbol(const Formula& formula) const {
  const bool is_knob = formula.op() == Op::Symbol && std::ranges::count(equation.knobs, formula.name()) > 0;
  QFont face = font;
  face.setItalic(!is_knob);
  face.setBold(is_knob && formula.name() == equation.selected_knob);
  return text(qt(to_string(formula, equation.names)), colour_of(is_knob ? Tone::Green : Tone::Ink, palette),
              face);
}

MathBox Typesetter::power(const Formula& base, int exponent) const {
  QFont small = font;
  small.setPointSizeF(QFontInfo(font).pointSizeF() * 0.78);
  MathBox raised = text(QString::number(exponent), palette.text().color(), small);
  const double rise = raised.above / 2;
  raised.paint = [level = raised.paint, rise](QPainter& painter, QPointF at) {
    level(painter, at + QPointF(1, -rise));
  };
  raised.above += rise;
  raised.width += 1;
  const MathBox below = base.operands().empty() ? symbol(base) : fenced('(', spelled_out(base));
  MathBox whole = in_line({below, raised});
  if (below.pieces.empty()) whole.pieces.clear();
  return whole;
}

MathBox Typesetter::fraction(MathBox top, MathBox bottom) const {
  constexpr double kGap = 2;
  if (std::max(top.width, bottom.width) + 4 * kGap > width - kContinuationIndent)
    return in_line({fenced('(', top), plain(" / "), fenced('(', bottom)});
  MathBox whole{std::max(top.width, bottom.width) + 4 * kGap,
                top.above + top.below + kGap,
                bottom.above + bottom.below + kGap,
                {}};
  whole.paint = [top = std::move(top), bottom = std::move(bottom), across = whole.width,
                 ink = palette.text().color()](QPainter& painter, QPointF at) {
    top.paint(painter, at + QPointF((across - top.width) / 2, -top.below - kGap));
    bottom.paint(painter, at + QPointF((across - bottom.width) / 2, bottom.above + kGap));
    painter.fillRect(QRectF(at.x() + kGap, std::round(at.y()), across - 2 * kGap, 1), ink);
  };
  return whole;
}

MathBox Typesetter::fenced(char kind, MathBox inside) const {
  constexpr double kSide = 7;
  if (inside.width + 2 * kSide > width - kContinuationIndent)
    return in_line({plain(kind == '(' ? "(" : kind == 'f' ? "floor(" : "ceil("), inside, plain(")")});
  MathBox whole{inside.width + 2 * kSide, inside.above + 1, inside.below + 1, {}};
  whole.paint = [kind, inside = std::move(inside), ink = palette.text().color()](QPainter& painter,
                                                                                 QPointF at) {
    inside.paint(painter, at + QPointF(kSide, 0));
    const double end = at.x() + inside.width + 2 * kSide;
    for (const auto& [back, tip] :
         {std::pair{at.x() + 2.5, at.x() + kSide - 1}, std::pair{end - 2.5, end - kSide + 1}}) {
      painter.strokePath(bracket(kind, back, tip, at.y() - inside.above, at.y() + inside.below), ink);
    }
  };
  return whole;
}

MathBox Typesetter::operand(const Formula& formula, int binding) const {
  return binding_of(formula.op(), equation.smoothed) < binding ? fenced('(', spelled_out(formula))
                                                               : spelled_out(formula);
}

MathBox Typesetter::call(const QString& function, std::span<const Formula> arguments) const {
  std::vector<MathBox> inside;
  for (const Formula& argument : arguments) {
    if (!inside.empty()) inside.push_back(plain(", "));
    inside.push_back(operand(argument, kLoose));
  }
  return in_line({plain(function), fenced('(', in_line(inside))});
}

MathBox Typesetter::exact(const Formula& formula) const {
  const auto infix = [&](const QString& sign, int left, int right) {
    return in_line({operand(formula[0], left), plain(sign), operand(formula[1], right)});
  };
  const auto quotient = [&] { return fraction(operand(formula[0], kLoose), operand(formula[1], kLoose)); };
  switch (formula.op()) {
    case Op::Constant: return plain(qt(to_string(formula)).replace('-', "−"));
    case Op::Symbol:
    case Op::Size: return symbol(formula);
    case Op::Add:
      if (formula[1].is_constant() && formula[1].value() < 0) {
        return in_line({operand(formula[0], kSum), plain(" − "), exact(-formula[1].value())});
      }
      return infix(" + ", kSum, kSum);
    case Op::Sub: return infix(" − ", kSum, kProduct);
    case Op::Mul:
      if (const auto [base, exponent] = as_power(formula); exponent > 1) return power(base, exponent);
      return infix(" × ", kProduct, kProduct);
    case Op::Div: return quotient();
    case Op::FloorDiv: return fenced('f', quotient());
    case Op::CeilDiv: return fenced('c', quotient());
    case Op::Mod: return infix(" mod ", kTight, kTight);
    case Op::Less: return infix(" < ", kSum, kSum);
    case Op::Equal: return infix(" = ", kSum, kSum);
    case Op::And: return infix(" and ", kComparison, kComparison);
    default: return call(qt(std::string(op_name(formula.op()))), arguments_of(formula));
  }
}

MathBox Typesetter::spelled_out(const Formula& formula) const {
  if (!equation.smoothed) return exact(formula);
  const auto quotient = [&] { return fraction(operand(formula[0], kLoose), operand(formula[1], kLoose)); };
  switch (formula.op()) {
    case Op::Less:
    case Op::Equal: return in_line({plain("soft"), fenced('(', exact(formula))});
    case Op::And:
      return in_line({operand(formula[0], kProduct), plain(" × "), operand(formula[1], kProduct)});
    case Op::Select: return call("blend", formula.operands());
    case Op::Max: return call("softmax", arguments_of(formula));
    case Op::Min: return call("softmin", arguments_of(formula));
    case Op::FloorDiv: return quotient();
    case Op::CeilDiv: return in_line({plain("softmax"), fenced('(', in_line({quotient(), plain(", 1")}))});
    case Op::Mod: return fraction(in_line({operand(formula[1], kSum), plain(" − 1")}), plain("2"));
    default: return exact(formula);
  }
}

std::vector<MathBox> Typesetter::lines() const {
  QFont bold = font;
  bold.setBold(true);
  std::vector<MathBox> parts{text(qt(equation.name), palette.text().color(), bold)};
  if (equation.formula) parts.insert(parts.end(), {plain(" = "), spelled_out(*equation.formula)});
  QString gap = "    ";
  for (const QString& word : qt(equation.note).split(' ', Qt::SkipEmptyParts))
    parts.push_back(text(std::exchange(gap, " ") + word, palette.placeholderText().color(), font));

  const MathBox whole = in_line(parts);
  std::vector<MathBox> done, line;
  double used = 0;
  for (const MathBox& piece : whole.pieces) {
    if (used + piece.width > width && line.size() > 1) {
      done.push_back(in_line(std::exchange(line, {{kContinuationIndent, 0, 0, [](QPainter&, QPointF) {}}})));
      used = kContinuationIndent;
    }
    line.push_back(piece);
    used += piece.width;
  }
  done.push_back(in_line(line));
  return done;
}

}  // namespace runnel::ui
