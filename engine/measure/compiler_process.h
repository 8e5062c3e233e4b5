#pragma once

#include "engine/codegen/codegen.h"
#include "engine/measure/channel.h"
#include "engine/support/process.h"

namespace runnel {

/// One `runnel-builder`, in which LLVM and the linker, or NVRTC, can crash or hang without harm.
class CompilerProcess {
 public:
  CompilerProcess();
  CompilerProcess(const CompilerProcess&) = delete;
  CompilerProcess& operator=(const CompilerProcess&) = delete;
  ~CompilerProcess();

  /// As `run_compiler`. A crash, an overrun of `timeout_s` or a stop is a `CompileError` too, and the next
  /// call starts another process.
  Binary run(std::string input, const Target& target, double timeout_s,
             const std::function<bool()>& should_stop);

 private:
  std::optional<ChildProcess> process_;
};

/// The builder's side. It answers until the channel closes.
void serve_compilations(const Channel& channel);

}  // namespace runnel
