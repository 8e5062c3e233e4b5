#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "engine/support/files.h"

namespace runnel {

/// A child whose standard input and output are one socket. It is killed when the object dies.
/// It has its own process group, so Ctrl-C reaches Runnel alone.
class ChildProcess {
 public:
  enum class Errors : uint8_t { Inherit, Capture };

  /// Looks `command[0]` up in PATH. Throws `SystemError` if it cannot be started.
  ChildProcess(const std::vector<std::string>& command, Errors errors);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  int channel() const { return channel_.get(); }
  /// Waits for the end. Returns an empty string for status 0, else how the child ended.
  std::string wait();
  /// Kills the child if it still runs, then as `wait`.
  std::string terminate();

 private:
  Descriptor channel_;
  pid_t id_ = -1;
};

/// Runs a tool to its end. Throws `SystemError`, with the tool's own output, if it fails.
void run_tool(const std::vector<std::string>& command);

}  // namespace runnel
