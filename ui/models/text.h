#pragma once

#include <QString>
#include <optional>
#include <string>

#include "sessions/analysis/wording.h"

namespace runnel::ui {

inline QString qt(const std::string& text) { return QString::fromStdString(text); }
inline QString figure_string(std::optional<double> value) { return qt(figure_text(value)); }

/// Qt guesses whether a tooltip is HTML, so a name from a model must be escaped.
inline QString plain_tip(const QString& text) {
  return "<p style='white-space:pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

/// Such as "Trial 7, gradient: 0.8 ms, retimed".
QString trial_text(const SessionState& state, size_t position);

}  // namespace runnel::ui
