#pragma once

#include <functional>

#include "sessions/tuning/settings.h"

class QWidget;

namespace runnel::ui {

/// Asks how to tune a session further, and returns at once. `earlier` fills the fields.
void ask_how_to_resume(QWidget* parent, const std::optional<TuneSettings>& earlier,
                       const std::function<void(const TuneSettings&)>& chosen);

}  // namespace runnel::ui
