#pragma once

#include <QColor>
#include <QFont>
#include <QPalette>

#include "sessions/charts/chart.h"

namespace runnel::ui {

/// The user's settings hold these numbers.
enum class Theme : uint8_t { System = 0, Light = 1, Dark = 2 };

/// Sets the style and the palette of the whole application.
void apply_theme(Theme theme);
Theme saved_theme();
void save_theme(Theme theme);

/// The shade that suits the palette's background. Ink is the palette's own colour for text.
QColor colour_of(Tone tone, const QPalette& palette);
/// From dark violet at 0 to yellow at 1. Its lightness rises all the way.
QColor heat_colour(double share);
QColor with_alpha(QColor colour, int alpha);
QFont code_font();

}  // namespace runnel::ui
