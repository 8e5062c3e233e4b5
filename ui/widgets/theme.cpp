#include "ui/widgets/theme.h"

#include <QApplication>
#include <QFontDatabase>
#include <QSettings>
#include <algorithm>
#include <array>
#include <cmath>

#include "ui/widgets/window_style.h"

namespace runnel::ui {
namespace {

QPalette palette_of(const QColor& window, const QColor& base, const QColor& text, const QColor& dim) {
  QPalette palette(window, window);
  palette.setColor(QPalette::Base, base);
  palette.setColor(QPalette::AlternateBase, base.lightness() < 128 ? base.lighter(118) : base.darker(103));
  for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText}) {
    palette.setColor(role, text);
    palette.setColor(QPalette::Disabled, role, dim);
  }
  palette.setColor(QPalette::PlaceholderText, dim);
  palette.setColor(QPalette::Highlight, QColor(0x2f6fd0));
  palette.setColor(QPalette::HighlightedText, Qt::white);
  return palette;
}

}  // namespace

void apply_theme(Theme theme) {
  if (dynamic_cast<WindowStyle*>(QApplication::style()) == nullptr) QApplication::setStyle(new WindowStyle);
  static const QPalette system = QApplication::palette();
  QPalette palette = theme == Theme::System  ? system
                     : theme == Theme::Light ? palette_of(0xf3f4f6, 0xffffff, 0x1c1f24, 0x6a717c)
                                             : palette_of(0x2c2f35, 0x1d1f23, 0xe2e5ea, 0x8b929c);
  palette.setColor(QPalette::LinkVisited, colour_of(Tone::Red, palette));
  palette.setColor(QPalette::Link, colour_of(Tone::Blue, palette));
  QApplication::setPalette(palette);
}

Theme saved_theme() {
  const auto saved = static_cast<Theme>(QSettings().value("theme").toInt());
  return saved == Theme::Light || saved == Theme::Dark ? saved : Theme::System;
}

void save_theme(Theme theme) { QSettings().setValue("theme", static_cast<int>(theme)); }

QColor colour_of(Tone tone, const QPalette& palette) {
  if (tone == Tone::Ink) return palette.text().color();
  const Shades shades = shades_of(tone);
  return palette.base().color().lightness() < 128 ? shades.on_dark : shades.on_light;
}

QColor heat_colour(double share) {
  static constexpr std::array<QRgb, 5> kStops{0x40135c, 0x39538b, 0x23908c, 0x5fc561, 0xf6e235};
  const double place = std::clamp(share, 0.0, 1.0) * (kStops.size() - 1);
  const size_t below = std::min(static_cast<size_t>(place), kStops.size() - 2);
  const auto channel = [&](int (*of)(QRgb)) {
    return static_cast<int>(
        std::lerp(of(kStops[below]), of(kStops[below + 1]), place - static_cast<double>(below)));
  };
  return {channel(qRed), channel(qGreen), channel(qBlue)};
}

QColor with_alpha(QColor colour, int alpha) {
  colour.setAlpha(alpha);
  return colour;
}

QFont code_font() {
  QFont fixed = QFontDatabase::systemFont(QFontDatabase::FixedFont);
  fixed.setStyleHint(QFont::TypeWriter);
  return fixed;
}

}  // namespace runnel::ui
