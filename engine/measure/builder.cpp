#include "engine/measure/builder.h"

#include <nlohmann/json.hpp>

#include "engine/support/json.h"
#include "engine/support/parallel.h"
#include "engine/support/stopwatch.h"

namespace runnel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuResources, registers, spill_bytes, static_shared_bytes)

namespace {

constexpr int kMaxJsonDepth = 8;

std::unique_ptr<ChildProcess> start_builder() {
  return std::make_unique<ChildProcess>(std::vector<std::string>{beside_executable("runnel-builder")});
}

Frame answer(const Frame& request) {
  try {
    const Target target = parse_json(request.header, kMaxJsonDepth);
    Binary binary = backend_of(target).run_compiler(request.payload, target);
    return {dump_json({{"resources", binary.resources}}), std::move(binary.bytes)};
  } catch (const CompileError& error) {
    return {dump_json({{"rejected", error.what()}})};
  } catch (const SystemError& error) {
    return {dump_json({{"failed", error.what()}})};
  }
}

}  // namespace

void serve_compilations(const Channel& channel) {
  while (const std::optional<Frame> request = channel.receive()) {
    if (!channel.send(answer(*request))) return;
  }
}

// The first one loads its libraries while the caller makes the first nest.
Builder::Builder(double timeout_s) : timeout_s_(timeout_s) { idle_.push_back(start_builder()); }

Builder::~Builder() {
  constexpr double kExitS = 1;
  for (const std::unique_ptr<ChildProcess>& process : idle_) process->end(kExitS);
}

Build Builder::build(const LoopNest& nest, const Target& target, const std::function<bool()>& should_stop) {
  const Stopwatch watch;
  Frame request{dump_json(target)};
  try {
    request.payload = compiler_input(nest, target);
  } catch (const CompileError& error) {
    return {{}, error.what(), watch.milliseconds()};
  } catch (const InternalError& error) {
    return {{}, error.what(), watch.milliseconds()};
  }
  std::unique_ptr<ChildProcess> process;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    process = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!process) process = start_builder();
  Build result;
  const auto take = [&](Frame reply) {
    const nlohmann::json header = parse_json(reply.header, kMaxJsonDepth);
    if (header.contains("failed")) throw SystemError(header["failed"].get<std::string>());
    result.error = header.value("rejected", "");
    if (header.contains("resources"))
      result.image = image_of(nest, {std::move(reply.payload), header["resources"]});
  };
  if (const std::optional<NoReply> failure = process->channel().ask(request, timeout_s_, should_stop, take))
    return {{}, "the compiler " + process->end_and_explain(0, failure->fault), watch.milliseconds()};
  result.milliseconds = watch.milliseconds();
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(process));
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
