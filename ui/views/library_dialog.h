#pragma once

#include <QWidget>

#include "sessions/exports/apply.h"

namespace runnel::ui {

/// Asks what `export --format library` takes as flags, and returns at once. `request` has the entries to
/// start from.
void ask_for_library(QWidget* parent, const LibraryRequest& request,
                     const std::function<void(const LibraryRequest&)>& chosen);

}  // namespace runnel::ui
