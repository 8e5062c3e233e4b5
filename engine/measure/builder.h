#pragma once

#include <memory>
#include <mutex>

#include "engine/backend/backend.h"
#include "engine/support/process.h"

namespace runnel {

struct Build {
  std::optional<KernelImage> image;
  std::string error;  ///< The compiler's complaint, if there is no image.
  double milliseconds = 0;
};

constexpr double kDefaultBuildTimeoutS = 120;

/// Compiles concrete nests in `runnel-builder` processes, so that a crash or a hang of LLVM, the linker or
/// NVRTC costs one kernel.
class Builder {
 public:
  /// `timeout_s` is for compiling and linking one kernel.
  explicit Builder(double timeout_s = kDefaultBuildTimeoutS);
  ~Builder();

  /// Uses all cores, and returns only when all are done: a running compiler would spoil a timing. Throws
  /// `SystemError` for a fault that is no kernel's. Once `should_stop` says so, the rest get no image.
  std::vector<Build> build_all(const std::vector<LoopNest>& nests, const Target& target,
                               const std::function<bool()>& should_stop = {});
  /// For a nest that has compiled before. Throws `SystemError` if it now fails twice.
  KernelImage build_again(const LoopNest& nest, const Target& target);

 private:
  Build build(const LoopNest& nest, const Target& target, const std::function<bool()>& should_stop);

  double timeout_s_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<ChildProcess>> idle_;
};

/// With a `Builder` that lasts as long as the process.
std::vector<Build> build_all(const std::vector<LoopNest>& nests, const Target& target,
                             const std::function<bool()>& should_stop = {});

/// The side of a `runnel-builder`. It answers until the channel closes.
void serve_compilations(const Channel& channel);

}  // namespace runnel
