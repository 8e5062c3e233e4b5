/* Starts a plan's kernels: one by one, or all as one graph on a device that records. */
#ifndef RUNNEL_PLAN_LAUNCHER_H
#define RUNNEL_PLAN_LAUNCHER_H

#include "engine/runtime/c/plan_runner.h"

enum { PLAN_MOST_GRAPHS = 16 };

/* Its owner writes the values of the terms and the parameters for each run. */
struct plan_launcher {
  const struct plan_tables* plan;
  struct device_driver* device;
  const struct device_launch* launches;
  const int64_t* values;
  void* const* parameters;
  /* One for each set of kernels that has run. A further one takes the place of the oldest. */
  struct plan_graph* graphs[PLAN_MOST_GRAPHS];
  unsigned graphs_made;
};

C_API model_status plan_launch(const struct plan_launcher* launcher, const struct plan_call* call,
                               struct plan_rows rows);
C_API model_status plan_launch_all(const struct plan_launcher* launcher);

/* Gives a graph that does what `plan_launch_all` would. All sizes and conversations that take the same
 * kernels share one, in which only the launches that differ from its last run are written anew. */
C_API model_status plan_graph_for_run(struct plan_launcher* launcher, void** graph);
/* As `plan_end`. */
C_API void plan_drop_graphs(struct plan_launcher* launcher, int is_entered);

#endif
