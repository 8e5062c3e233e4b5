#include "engine/runtime/c/plan_sizes.h"

/* Division rounds down. Only an empty tensor divides by 0. */
static int64_t plan_apply(int op, int64_t a, int64_t b) {
  switch (op) {
    case PLAN_ADD: return a + b;
    case PLAN_SUB: return a - b;
    case PLAN_MUL: return a * b;
    case PLAN_DIV: return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
    case PLAN_MOD: return a - b * plan_apply(PLAN_DIV, a, b);
    case PLAN_MIN: return a < b ? a : b;
    case PLAN_MAX: return a < b ? b : a;
    case PLAN_LESS: return a < b;
    default: return a == b;
  }
}

C_API model_status plan_evaluate(const struct plan_sizes* plan, const int64_t* sizes, int64_t* values) {
  for (int at = 0; sizes != NULL && at < plan->count; ++at) {
    const model_size* size = &plan->named[at];
    if (sizes[at] >= size->low && sizes[at] <= size->high) continue;
    return device_fail(MODEL_BAD_ARGUMENT, "the size '%s' is %lld, outside the range %lld..%lld", size->name,
                       (long long)sizes[at], (long long)size->low, (long long)size->high);
  }
  for (int at = 0; at < plan->term_count; ++at) {
    const struct plan_term term = plan->terms[at];
    values[at] = term.op == PLAN_NUMBER ? term.a
                 : term.op != PLAN_SIZE ? plan_apply(term.op, values[term.a], values[term.b])
                 : sizes != NULL        ? sizes[term.a]
                                        : plan->named[term.a].high;
  }
  return MODEL_OK;
}
