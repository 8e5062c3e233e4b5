#pragma once

#include "engine/support/text.h"
#include "sessions/log/state.h"
#include "sessions/tuning/settings.h"

/// Figures and sentences that the CLI and the GUI show alike.
namespace runnel {

/// Three significant digits without an exponent, or "-".
std::string figure_text(std::optional<double> value);
/// In the unit that suits it, as in "5.9 ns" or "1.20 s", or "-".
std::string time_text(std::optional<double> ms);
std::string interval_text(const std::optional<ConfidenceInterval>& interval);
std::string speed_up_text(std::optional<double> before_ms, std::optional<double> after_ms);

/// Minutes and seconds, as in "4:05".
std::string clock_text(double seconds);
/// Of the operations that the layer stands for, however few a kernel really does.
std::optional<double> gflops(const Task& task, std::optional<double> latency_ms);

/// The whole model's time if it has one, and then the sum of its kernels against that of the defaults. Empty
/// until each task has both.
std::string totals_text(const SessionState& state);
/// What became of a trial, with the figure of `SessionState::standing_ms`.
std::string outcome_text(const SessionState& state, size_t position);
/// A warning while the latest trials or races meet other work on the machine, and otherwise empty.
std::string busy_machine_text(const SessionState& state);
/// A warning if the whole model was far from the sum of its kernels, and otherwise empty.
std::string model_gap_text(const SessionState& state);
/// Both warnings.
std::string warnings_text(const SessionState& state);
/// What the last run did for the whole model, if it timed that.
std::string confirmation_text(const SessionState& state);
/// Whether the two runtimes' outputs differ by no more than their numbers explain.
bool outputs_agree(const PeerRace& race);
std::string race_text(const PeerRace& race, const Target& target);
/// The same for the session's last comparison, with a word if it has been tuned since. Empty if there is
/// none.
std::string comparison_text(const SessionState& state);

/// The trials, the failures among them, and the time spent.
std::string effort_text(const SessionState& state);
/// `totals_text`, and then that.
std::string summary_text(const SessionState& state);

/// The share of a run's budget that is spent, given its own trials and seconds so far.
double budget_spent(const TuneSettings& settings, size_t trials, double seconds);
/// Such as "0:42 left". With a budget of trials it is an estimate, and says so.
std::string time_left_text(const TuneSettings& settings, size_t trials, double seconds);

}  // namespace runnel
