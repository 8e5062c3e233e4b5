#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <utility>

#include "engine/measure/protocol.h"
#include "engine/measure/worker.h"
#include "engine/support/process.h"

namespace runnel {
namespace {

[[noreturn]] void become_worker(int channel, pid_t supervisor) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) _exit(1);
  // What a driver prints must not get between the frames.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  dup2(channel, STDIN_FILENO);
  try {
    serve_requests(Channel(channel, channel));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "runnel-worker: %s\n", error.what());
  }
  _exit(1);
}

/// The process that runs the kernels.
class Child {
 public:
  Child() {
    auto [near_end, far_end] = socket_pair();
    const pid_t supervisor = getpid();
    id_ = fork();
    if (id_ < 0) throw_errno("cannot start a process");
    if (id_ == 0) {
      close(near_end.get());
      become_worker(far_end.get(), supervisor);
    }
    socket_ = std::move(near_end);
  }
  ~Child() {
    if (id_ >= 0) end();
  }

  Channel channel() const { return {socket_.get(), socket_.get()}; }

  /// Gives its `waitpid` status, which is its own once its channel has closed.
  int end() {
    kill(id_, SIGKILL);
    return reap(std::exchange(id_, -1));
  }

 private:
  Descriptor socket_;
  pid_t id_ = -1;
};

bool has_hung_up(int input) {
  pollfd watched{input, POLLRDHUP, 0};
  return poll(&watched, 1, 0) > 0;
}

protocol::Reply report_death(int status) {
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (signal == SIGKILL || signal == SIGTERM || signal == SIGHUP || signal == SIGINT) {
    throw SystemError("ended from outside, by " + ending_text(status));
  }
  return {TrialStatus::Crash, "the kernel's process ended with " + ending_text(status)};
}

protocol::Reply pass_on(const Frame& request, double timeout_s, Child& child, int input) {
  protocol::Reply reply;
  const std::optional<NoReply> failure = child.channel().ask(
      request, timeout_s, [&] { return has_hung_up(input); },
      [&](const Frame& frame) { reply = protocol::decode_reply(frame); });
  if (!failure) return reply;
  if (failure->fault.empty() && !has_hung_up(input)) return report_death(child.end());
  return {failure->is_late ? TrialStatus::Timeout : TrialStatus::Crash,
          "the kernel's process " + failure->fault};
}

}  // namespace

void supervise(int input, int output) {
  const Channel runnel(input, output);
  std::optional<Child> child;
  while (const std::optional<Frame> request = runnel.receive()) {
    const protocol::Terms terms = protocol::decode_terms(*request);
    if (terms.starts_anew || !child) child.emplace();
    const protocol::Reply reply = pass_on(*request, terms.timeout_s, *child, input);
    // A wrong kernel may have damaged its process's memory.
    if (reply.status != TrialStatus::Ok) child.reset();
    if (!runnel.send(protocol::encode(reply))) return;
  }
}

}  // namespace runnel
