#pragma once

#include <QString>

/// What `./dev selection gui` and `./dev screenshots` do with the real window. Figures go to standard output
/// as JSON.
namespace runnel::bench {

/// Prints a line as soon as the window is on the screen.
void show_window();
/// The seconds until a session is open and its plot is drawn.
void time_opening(const QString& folder);
/// Tunes while each page is on show in turn, and times stalls, edits and stops.
void time_steering(const QString& workload);
/// A run into `folder`, with the convergence on show.
void tune_in_window(const QString& workload, const QString& folder, int trials);

/// Pictures of one panel or workspace of a stored session, in files whose names start with `stem`.
void look_at(const QString& session, const QString& place, const QString& stem);
/// Tunes the model, and photographs each page into `folder`: at two sizes, light and dark.
void photograph(const QString& model, const QString& target, int trials, const QString& folder);

}  // namespace runnel::bench
