#include "sessions/tuning/runner_task.h"
#include "engine/target/matrix_instructions.h"

namespace runnel {

RunnerTask runner_task_for(const SessionHeader& header, const Task& task) {
  RunnerTask runner_task{make_test_case(task.computation, task.cold_constants)};
  runner_task.test.follows_others = header.kernels_take_turns();
  // Allows for a kernel that runs at a hundredth of the device's nominal rate.
  runner_task.timeout_s += task.flops / (header.target.nominal_gflops() * 1e7);
  // Winograd's method and a turbo clock each beat the nominal rate, but not this far.
  double rate = 1;
  for (const MatrixInstruction* instruction : matrix_instructions_of(header.target))
    rate = std::max(rate, instruction->rate(header.target));
  runner_task.fastest_ms = flop_count(task.computation) / (header.target.nominal_gflops() * rate * 1e8);
  return runner_task;
}

}  // namespace runnel
