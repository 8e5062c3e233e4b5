#pragma once

#include "sessions/analysis/gpu_launch.h"
#include "sessions/analysis/roofline.h"
#include "sessions/analysis/subject.h"
#include "sessions/analysis/timing.h"

/// What limits a kernel, and what to try next.
namespace runnel {

/// What the session knows of a trial and its task, as a value that can go to another thread.
struct Evidence {
  Task task;
  KnownLimits limits;
  std::optional<Timing> timing;  ///< Of the trial.
  std::optional<Timing> best;
  bool is_best = false;
  size_t trials = 0;
  size_t stale_rounds = 0;
  std::optional<double> total_ms{};        ///< Of all kernels.
  std::vector<NamedSchedule> no_faster{};  ///< Recent trials of the sketch that did not beat this one.
  std::optional<Trial> trial{};  ///< Its figure counts only for a subject with the loops that it timed.
};
Evidence evidence_for(const SessionState& state, size_t position);

/// A schedule that should have less of one cause.
struct Remedy {
  std::string knob;
  std::string text;
  NamedSchedule schedule;
  double gain;         ///< The predicted share of the time that it saves in all.
  double relief;       ///< The part of `gain` that comes from its own cause, whose share it never exceeds.
  std::string change;  ///< In short, as in "m_reg 1 → 4".
};

/// One part of a kernel's time.
struct Finding {
  std::string cause;
  double share;
  std::string text;
  std::optional<Remedy> remedy{};
};

struct Advice {
  Timing timing{};  ///< The trial's figure, or else the prediction. The shares are of this.
  Bound bound{};
  bool is_at_limit = false;
  bool is_worth_tuning = true;
  std::string outlook{};         ///< A few words on what tuning could still do.
  std::string verdict{};         ///< The time, the bound and the outlook, in sentences.
  std::vector<Finding> split{};  ///< Every cause, the largest first.
  std::vector<Finding>
      findings{};  ///< Those worth reading: first by what their remedies save, and then by size.
  std::optional<GpuLaunch> launch{};
};
Advice advise(const Subject& subject, Evidence evidence);

/// All of it, as the command line and the report print it.
std::string advice_text(const Advice& advice);

}  // namespace runnel
