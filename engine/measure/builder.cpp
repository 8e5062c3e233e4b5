#include "engine/measure/builder.h"

#include "engine/support/parallel.h"
#include "engine/support/stopwatch.h"

namespace runnel {

// The first one loads its libraries while the caller makes the first nest.
Builder::Builder(double timeout_s) : timeout_s_(timeout_s) {
  idle_.push_back(std::make_unique<CompilerProcess>());
}

Build Builder::build(const LoopNest& nest, const Target& target, const std::function<bool()>& should_stop) {
  const Stopwatch watch;
  std::unique_ptr<CompilerProcess> compiler;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    compiler = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!compiler) compiler = std::make_unique<CompilerProcess>();
  Build result;
  try {
    result.image =
        image_of(nest, compiler->run(compiler_input(nest, target), target, timeout_s_, should_stop));
  } catch (const CompileError& error) {
    result.error = error.what();
  } catch (const InternalError& error) {
    result.error = error.what();
  }
  result.milliseconds = watch.milliseconds();
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(compiler));
  return result;
}

std::vector<Build> Builder::build_all(const std::vector<LoopNest>& nests, const Target& target,
                                      const std::function<bool()>& should_stop) {
  std::vector<Build> builds(nests.size());
  for_each_on_all_cores(nests.size(), [&](size_t index) {
    if (!should_stop || !should_stop()) builds[index] = build(nests[index], target, should_stop);
  });
  return builds;
}

KernelImage Builder::build_again(const LoopNest& nest, const Target& target) {
  Build result = build(nest, target, {});
  if (!result.image) result = build(nest, target, {});
  if (!result.image) throw SystemError("a kernel that compiled before now fails: " + result.error);
  return std::move(*result.image);
}

std::vector<Build> build_all(const std::vector<LoopNest>& nests, const Target& target,
                             const std::function<bool()>& should_stop) {
  static Builder builder;
  return builder.build_all(nests, target, should_stop);
}

}  // namespace runnel
