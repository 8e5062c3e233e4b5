#include "engine/support/process.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "engine/support/error.h"

namespace runnel {

ChildProcess::ChildProcess(const std::vector<std::string>& command, Errors errors) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_errno("cannot open a channel");
  }
  channel_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, far_end.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, far_end.get(), STDOUT_FILENO);
  if (errors == Errors::Capture) posix_spawn_file_actions_adddup2(&actions, far_end.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  std::vector<std::string> words = command;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const int code = posix_spawnp(&id_, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (code != 0) {
    errno = code;
    throw_errno(fmt::format("cannot start '{}'", command[0]));
  }
}

ChildProcess::~ChildProcess() { terminate(); }

std::string ChildProcess::wait() {
  if (id_ < 0) return {};
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
  id_ = -1;
  if (WIFSIGNALED(status)) {
    return fmt::format("signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
  }
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("status {}", WEXITSTATUS(status));
}

std::string ChildProcess::terminate() {
  if (id_ >= 0) kill(id_, SIGKILL);
  return wait();
}

void run_tool(const std::vector<std::string>& command) {
  ChildProcess child(command, ChildProcess::Errors::Capture);
  std::string output;
  std::array<char, 4096> chunk{};
  while (true) {
    const ssize_t count = read(child.channel(), chunk.data(), chunk.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    output.append(chunk.data(), static_cast<size_t>(count));
  }
  const std::string ending = child.wait();
  if (!ending.empty()) throw SystemError(fmt::format("'{}' ended with {}: {}", command[0], ending, output));
}

}  // namespace runnel
