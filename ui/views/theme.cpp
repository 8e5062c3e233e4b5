#include "ui/views/theme.h"

#include <QApplication>
#include <QSettings>
#include <algorithm>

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
  static const QPalette system = QApplication::palette();
  switch (theme) {
    case Theme::System: return QApplication::setPalette(system);
    case Theme::Light: return QApplication::setPalette(palette_of(0xf0f1f3, 0xffffff, 0x1c1f24, 0x8a9099));
    case Theme::Dark: return QApplication::setPalette(palette_of(0x2c2f35, 0x1d1f23, 0xe2e5ea, 0x80868f));
  }
}

Theme saved_theme() {
  return static_cast<Theme>(std::clamp(QSettings().value("theme").toInt(), 0, static_cast<int>(Theme::Dark)));
}

void save_theme(Theme theme) { QSettings().setValue("theme", static_cast<int>(theme)); }

Accents accents_for(const QPalette& palette) {
  if (palette.base().color().lightness() < 128) {
    return {0x6aa9ff, 0xffa94d, 0x6fcf97, 0xff7b72, 0xc79bff, 0x8b929c};
  }
  return {0x1f63c6, 0xc75b00, 0x1a7f45, 0xc62828, 0x7b3fc4, 0x6f7680};
}

}  // namespace runnel::ui
