#pragma once

#include <QIcon>

namespace runnel::ui {

/// The line drawing for the command or the page of that name, in the theme's colours. It is null if there is
/// none.
QIcon icon_named(const QString& name);

}  // namespace runnel::ui
