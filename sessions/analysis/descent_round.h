#pragma once

#include "sessions/analysis/subject.h"

/// The descents of a task's rounds. A record has only the knobs, so the costs are by the subject's model.
namespace runnel {

/// The task's rounds that have a descent through this very sketch, by their numbers from 0.
std::map<size_t, const Descent*> descents_through(const TaskProgress& progress, const Sketch& sketch);

/// One of the steps that a descent's paths keep.
struct KeptStep {
  int number;
  Interval cost_ms;  ///< Over the seeds, from the smoothed features at that step's sharpness.
};

/// `descent` must be through the subject's sketch.
std::vector<KeptStep> steps_of(const Subject& subject, const Descent& descent);

}  // namespace runnel
