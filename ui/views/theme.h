#pragma once

#include <QColor>
#include <QPalette>

namespace runnel::ui {

enum class Theme : uint8_t { System, Light, Dark };

/// Sets the palette of the whole application.
void apply_theme(Theme theme);
Theme saved_theme();
void save_theme(Theme theme);

/// Colours for plots and code that read well on a palette's background.
struct Accents {
  QColor blue, orange, green, red, purple, faint;
};
Accents accents_for(const QPalette& palette);

}  // namespace runnel::ui
