#pragma once

#include <QString>

/// What `./dev selection gui` and `./dev screenshots` do with the real window. Figures go to standard output
/// as JSON.
namespace runnel::bench {

/// Prints a line as soon as the window is on the screen.
void show_window();
/// The seconds until a session is open and its plot is drawn.
void time_opening(const QString& folder);
/// Tunes while each workspace is on show in turn, and times stalls and stops.
void time_steering(const QString& workload);
/// Drags the knobs of a network's slowest layers, while it is tuned and afterwards.
void time_dragging(const QString& workload);
/// A run into `folder`, with the convergence on show.
void tune_in_window(const QString& workload, const QString& folder, int trials);

/// Pictures of one panel or workspace of a stored session, in files whose names start with `stem`.
void look_at(const QString& session, const QString& place, const QString& stem);
/// Tunes the model, and photographs each workspace into `folder`, at three sizes, light and dark, and the
/// steps of a descent.
void photograph(const QString& model, const QString& target, int trials, const QString& folder);

}  // namespace runnel::bench
