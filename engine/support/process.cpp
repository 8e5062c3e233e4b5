#include "engine/support/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <sstream>
#include <thread>
#include <utility>

#include "engine/support/stopwatch.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

/// What a child writes beyond this to its standard error is dropped, so that it cannot fill the memory.
constexpr off_t kMaxErrorBytes = 16 << 20;
constexpr off_t kShownErrorBytes = 2000;

}  // namespace

pid_t spawn(const std::vector<std::string>& command, int input_and_output, int errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input_and_output, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, input_and_output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

  std::vector<std::string> words = command;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t id = -1;
  const int code = posix_spawnp(&id, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (code != 0) {
    errno = code;
    throw_errno(fmt::format("cannot start '{}'", command[0]));
  }
  return id;
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_errno("cannot open a channel");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

int reap(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

std::string ending_text(int status) {
  return WIFSIGNALED(status) ? fmt::format("signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)))
                             : fmt::format("status {}", WEXITSTATUS(status));
}

ChildProcess::ChildProcess(const std::vector<std::string>& command) {
  if (ftruncate(errors_.descriptor(), kMaxErrorBytes) == 0) {
    fcntl(errors_.descriptor(), F_ADD_SEALS, F_SEAL_GROW);
  }
  auto [near_end, far_end] = socket_pair();
  channel_ = std::move(near_end);
  Leftover::summon_janitor();
  id_ = spawn(command, far_end.get(), errors_.descriptor());
  group_.emplace(id_);
}

ChildProcess::~ChildProcess() { end(0); }

// The child shares this descriptor's position.
std::string ChildProcess::errors() const {
  const off_t written = std::max<off_t>(lseek(errors_.descriptor(), 0, SEEK_CUR), 0);
  const off_t wanted = std::min(written, kShownErrorBytes);
  std::string text(static_cast<size_t>(wanted), '\0');
  const ssize_t count = pread(errors_.descriptor(), text.data(), text.size(), written - wanted);
  text.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  std::erase(text, '\r');
  return printable(trimmed(text));
}

// The child is left unreaped, so that no other process can take its group's number before the last kill.
bool ChildProcess::ends_within(double seconds) const {
  const Stopwatch watch;
  while (true) {
    siginfo_t news{};
    if (waitid(P_PID, static_cast<id_t>(id_), &news, WEXITED | WNOHANG | WNOWAIT) != 0 || news.si_pid != 0) {
      return true;
    }
    if (watch.seconds() >= seconds) return false;
    std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(watch.seconds() / 4, 5e-5, 1e-2)));
  }
}

int ChildProcess::end(double grace_s) {
  if (id_ < 0) return status_;
  shutdown(socket(), SHUT_RDWR);
  if (grace_s > 0 && !ends_within(grace_s)) {
    kill(-id_, SIGTERM);
    ends_within(grace_s);
  }
  kill(-id_, SIGKILL);
  group_.reset();
  status_ = reap(std::exchange(id_, -1));
  return status_;
}

std::string ChildProcess::end_and_explain(double grace_s, const std::string& fault,
                                          const std::string& other_words) {
  const int status = end(grace_s);
  const std::string words = errors().empty() ? other_words : errors();
  return (fault.empty() ? "ended with " + ending_text(status) : fault) + (words.empty() ? "" : ": " + words);
}

std::string run_tool(const std::vector<std::string>& command, double timeout_s) {
  constexpr int kPollMilliseconds = 100;
  constexpr double kGraceS = 1;
  const Stopwatch watch;
  ChildProcess child(command);
  std::string text;
  std::array<char, 4096> chunk{};
  for (pollfd output{child.socket(), POLLIN, 0}; watch.seconds() < timeout_s;) {
    if (poll(&output, 1, kPollMilliseconds) <= 0) continue;
    if (const ssize_t count = read(child.socket(), chunk.data(), chunk.size()); count > 0) {
      if (std::ssize(text) < kMaxErrorBytes) text.append(chunk.data(), static_cast<size_t>(count));
      continue;
    }
    const int status = child.end(std::max(timeout_s - watch.seconds(), kGraceS));
    if (status == 0) return text;
    throw SystemError(fmt::format("'{}' ended with {}: {}", command[0], ending_text(status), child.errors()));
  }
  child.end(kGraceS);
  throw SystemError(fmt::format("'{}' did not end within {:g} s", command[0], timeout_s));
}

int serve_runnel(const char* usage, const std::function<void()>& serve) {
  if (isatty(STDIN_FILENO) != 0) {
    std::fputs(usage, stderr);
    return 2;
  }
  // A crashing candidate is an ordinary result, and not worth a core file.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  try {
    serve();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, error.what());
    return 1;
  }
}

std::string python_or(const std::string& fallback) {
  const char* named = std::getenv("RUNNEL_PYTHON");
  return named != nullptr && *named != '\0' ? named : fallback;
}

bool is_installed(const std::string& program) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path == nullptr ? "/bin:/usr/bin" : path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access((std::filesystem::path(folder) / program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

}  // namespace runnel
