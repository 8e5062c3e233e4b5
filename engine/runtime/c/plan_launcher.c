#include "engine/runtime/c/plan_launcher.h"

#include <stdlib.h>
#include <string.h>

struct plan_graph {
  const struct plan_launcher* launcher;
  void* recorded;
  int64_t* values;   /* Those of its last run, */
  void** parameters; /* as these are. */
  void* nodes[];     /* For each launch of each call, if it has items. */
};

static struct device_launch plan_sized_launch(const struct plan_launcher* self, int row) {
  struct device_launch launch = self->launches[row];
  if (self->plan->launch_items[row] != 0) launch.items = self->values[self->plan->launch_items[row]];
  return launch;
}

C_API model_status plan_launch(const struct plan_launcher* self, const struct plan_call* call,
                               struct plan_rows rows) {
  for (int row = rows.first; row < rows.end; ++row) {
    const struct device_launch launch = plan_sized_launch(self, row);
    if (launch.items == 0) continue;
    DEVICE_TRY(self->device->launch(self->device, &launch, self->parameters + call->parameters.first,
                                    call->parameters.end - call->parameters.first));
  }
  return MODEL_OK;
}

C_API model_status plan_launch_all(const struct plan_launcher* self) {
  const struct plan_tables* plan = self->plan;
  for (const struct plan_call* call = plan->calls; call < plan->calls + plan->call_count; ++call)
    DEVICE_TRY(plan_launch(self, call, call->run));
  return MODEL_OK;
}

static int plan_has_same_kernels(const struct plan_launcher* self, const struct plan_graph* graph) {
  const struct plan_tables* plan = self->plan;
  for (const struct plan_call* call = plan->calls; call < plan->calls + plan->call_count; ++call) {
    for (int row = call->run.first; row < call->run.end; ++row) {
      const int items = plan->launch_items[row];
      if ((self->values[items] == 0) != (graph->values[items] == 0)) return 0;
    }
  }
  return 1;
}

/* Launches the kernels into a graph that is being recorded, or revises those of a finished one. */
static model_status plan_write_graph(void* context) {
  struct plan_graph* graph = context;
  const struct plan_launcher* self = graph->launcher;
  const struct plan_tables* plan = self->plan;
  struct device_driver* device = self->device;
  void** node = graph->nodes;
  for (const struct plan_call* call = plan->calls; call < plan->calls + plan->call_count; ++call) {
    const int first = call->parameters.first, count = call->parameters.end - first;
    void* const* parameters = self->parameters + first;
    const int has_moved = memcmp(parameters, graph->parameters + first, (size_t)count * sizeof(void*)) != 0;
    for (int row = call->run.first; row < call->run.end; ++row, ++node) {
      const struct device_launch launch = plan_sized_launch(self, row);
      const int items = plan->launch_items[row];
      if (launch.items == 0) continue;
      if (graph->recorded == NULL) {
        DEVICE_TRY(device->launch(device, &launch, parameters, count));
        DEVICE_TRY(device->last_recorded(device, node));
      } else if (has_moved || self->values[items] != graph->values[items]) {
        DEVICE_TRY(device->revise(device, graph->recorded, *node, &launch, parameters, count));
      }
    }
  }
  memcpy(graph->values, self->values, (size_t)plan->sizes.term_count * sizeof *self->values);
  memcpy(graph->parameters, self->parameters, (size_t)plan->parameter_count * sizeof(void*));
  return MODEL_OK;
}

static void plan_drop_graph(struct plan_launcher* self, struct plan_graph** graph, int is_entered) {
  if (*graph == NULL) return;
  if (is_entered && (*graph)->recorded != NULL) self->device->forget(self->device, (*graph)->recorded);
  free((*graph)->values);
  free(*graph);
  *graph = NULL;
}

static model_status plan_record_graph(struct plan_launcher* self, struct plan_graph** slot) {
  const struct plan_tables* plan = self->plan;
  size_t nodes = 0;
  for (const struct plan_call* call = plan->calls; call < plan->calls + plan->call_count; ++call)
    nodes += (size_t)(call->run.end - call->run.first);
  plan_drop_graph(self, slot, 1);
  struct plan_graph* graph =
      calloc(1, sizeof *graph + (nodes + (size_t)plan->parameter_count) * sizeof(void*));
  *slot = graph;
  if (graph == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  graph->launcher = self;
  graph->parameters = graph->nodes + nodes;
  graph->values = calloc((size_t)plan->sizes.term_count, sizeof *graph->values);
  if (graph->values == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  return self->device->record(self->device, plan_write_graph, graph, &graph->recorded);
}

C_API model_status plan_graph_for_run(struct plan_launcher* self, void** graph) {
  struct plan_graph **slot = self->graphs, **end = self->graphs + PLAN_MOST_GRAPHS;
  while (slot < end && (*slot == NULL || !plan_has_same_kernels(self, *slot))) ++slot;
  const int is_new = slot == end;
  if (is_new) slot = &self->graphs[self->graphs_made++ % PLAN_MOST_GRAPHS];
  const model_status status = is_new ? plan_record_graph(self, slot) : plan_write_graph(*slot);
  if (status == MODEL_OK && *slot != NULL) {
    *graph = (*slot)->recorded;
  } else {
    plan_drop_graph(self, slot, 1); /* Half of it may be of this run. */
  }
  return status;
}

C_API void plan_drop_graphs(struct plan_launcher* self, int is_entered) {
  for (int at = 0; at < PLAN_MOST_GRAPHS; ++at) plan_drop_graph(self, &self->graphs[at], is_entered);
}
