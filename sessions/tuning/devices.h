#pragma once

#include <optional>

#include "engine/measure/worker_link.h"
#include "engine/runtime/machine.h"

namespace runnel {

/// The user's `--target` and `--threads`.
struct TargetRequest {
  std::string name = "auto";            ///< auto, cpu, cpu:ISA[+EXTENSION...], cuda or cuda:PRESET.
  int threads = 0;                      ///< 0 leaves it open.
  std::optional<int> device{};          ///< Which GPU. Naming one makes `auto` insist on it.
  std::vector<std::string> withheld{};  ///< Extensions of the CPU that the process of the runs may not use.
};

/// What the request leaves open follows `earlier`, a session's device, if this machine has such a one.
/// A CPU's extensions follow it too unless some are named. Without a session, `cpu` has all of the chip's,
/// and a named instruction set only those named with it. Otherwise `auto` is the GPU if there is one. Throws
/// `InputError` that says why a target is unusable.
Target choose_target(const TargetRequest& request, const std::optional<Target>& earlier = {});
/// The same among the devices of another machine.
Target choose_target(const TargetRequest& request, const std::optional<Target>& earlier,
                     const Machine& machine);

/// For work that runs kernels: a CPU target with no more threads than `usable`, unless it is a session's own
/// device, `earlier`, which keeps its identity.
Target within_threads(Target target, int usable, const std::optional<Target>& earlier);
/// A sentence for the user if more threads are asked for than can run at once, and otherwise empty.
std::string too_many_threads_text(int threads, int usable);

/// Starts all at once, and gives their machines. Throws `InputError` with the launcher's own message if one
/// does not come up, or `Interrupted`.
std::vector<Machine> greet(const WorkerLinks& links, const ShouldStop& should_stop);

}  // namespace runnel
