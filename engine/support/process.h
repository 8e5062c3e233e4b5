#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "engine/support/channel.h"
#include "engine/support/error.h"
#include "engine/support/files.h"
#include "engine/support/janitor.h"

namespace runnel {

/// Starts `command[0]`, from PATH, in a session of its own: Ctrl-C reaches Runnel alone, and nothing can wait
/// for a password at the terminal. Throws `SystemError` if it cannot be started.
pid_t spawn(const std::vector<std::string>& command, int input_and_output, int errors);

/// Both ends of a new socket.
std::pair<Descriptor, Descriptor> socket_pair();

/// Waits for a child's end, and gives its `waitpid` status.
int reap(pid_t child);
/// Such as "status 1" or "signal 11 (Segmentation fault)".
std::string ending_text(int status);

/// A child whose standard input and output are one socket. It and all that it starts end with the object,
/// or with this process.
class ChildProcess {
 public:
  explicit ChildProcess(const std::vector<std::string>& command);
  ~ChildProcess();

  int socket() const { return channel_.get(); }
  Channel channel() const { return {socket(), socket()}; }
  /// The last lines that it wrote to its standard error.
  std::string errors() const;
  /// Closes the channel. If the child has not ended after `grace_s`, it is asked to, and after as long again
  /// it is killed. Gives its `waitpid` status.
  int end(double grace_s);
  /// Ends it, and says what went wrong: `fault`, or else how it ended, and then its own words or else
  /// `other_words`.
  std::string end_and_explain(double grace_s, const std::string& fault, const std::string& other_words = {});

 private:
  bool ends_within(double seconds) const;

  Descriptor channel_;
  MemoryFile errors_;
  pid_t id_ = -1;
  int status_ = 0;
  std::optional<Leftover> group_;
};

/// Runs a tool to its end, and gives its output. Throws `SystemError` if it is missing or overruns its time,
/// or with the tool's own message if it fails.
std::string run_tool(const std::vector<std::string>& command, double timeout_s = 600);

/// The body of a helper program that talks to Runnel on its standard input. It says `usage` to a person who
/// starts it, and gives the exit status.
int serve_runnel(const char* usage, const std::function<void()>& serve);

/// The Python that the variable RUNNEL_PYTHON names, or else `fallback`. The Python package names its own
/// there, whose packages have PyTorch, NVRTC and ONNX Runtime.
std::string python_or(const std::string& fallback = "python3");

/// Whether PATH has such a program.
bool is_installed(const std::string& program);

}  // namespace runnel
