/* The formulas of a model's named sizes: its shapes, the work items of its kernels, and which kernels run. */
#ifndef RUNNEL_PLAN_SIZES_H
#define RUNNEL_PLAN_SIZES_H

#include "engine/runtime/c/device.h"

enum {
  PLAN_NUMBER,
  PLAN_SIZE,
  PLAN_ADD,
  PLAN_SUB,
  PLAN_MUL,
  PLAN_DIV,
  PLAN_MOD,
  PLAN_MIN,
  PLAN_MAX,
  PLAN_LESS,
  PLAN_EQUAL
};

/* One step of a formula. `a` is a number, the position of a size, or like `b` an earlier term. Term 0 is the
 * number 0, and other tables name it where nothing varies. */
struct plan_term {
  int op;
  int64_t a, b;
};

struct plan_sizes {
  int count, term_count;
  const model_size* named;
  const struct plan_term* terms;
};

/* Gives each term its value, or fails if a size is outside its range. Null stands for the largest sizes. */
C_API model_status plan_evaluate(const struct plan_sizes* plan, const int64_t* sizes, int64_t* values);

#endif
