#pragma once

#include <memory>

#include "engine/measure/protocol.h"
#include "engine/support/process.h"

namespace runnel {

/// Thrown out of a wait when the user stops the run. Nothing is learned of the candidate.
class Interrupted : public std::exception {};

/// Asked a few times a second during a wait.
using ShouldStop = std::function<bool()>;

/// A worker ended, fell silent or sent garbage. The message has the launcher's own words.
class WorkerLost : public SystemError {
 public:
  WorkerLost(TrialStatus status, const std::string& message) : SystemError(message), status_(status) {}
  /// For a trial that is to blame.
  TrialStatus status() const { return status_; }

 private:
  TrialStatus status_;
};

constexpr double kDefaultLaunchTimeoutS = 120;

/// The connection to one `runnel-worker`. One thread uses it at a time. Its waits throw `Interrupted` or
/// `WorkerLost`, and leave it down.
class WorkerLink {
 public:
  /// `command` is a line for the shell; an empty one means this machine's worker.
  explicit WorkerLink(std::string command = {}, double launch_timeout_s = kDefaultLaunchTimeoutS)
      : command_(std::move(command)), launch_timeout_s_(launch_timeout_s) {}
  ~WorkerLink() { close(); }

  const std::string& command() const { return command_; }
  double launch_timeout_s() const { return launch_timeout_s_; }
  bool is_up() const { return process_ != nullptr; }

  /// Starts the worker, and gives the machine of one that a command started.
  std::optional<Machine> start(const ShouldStop& should_stop);
  /// Throws `InputError`, and closes the link, unless the worker's `machine` has the device `target`.
  void insist_on(const Target& target, const Machine& machine);
  /// The worker itself answers `Timeout` after `timeout_s`.
  protocol::Reply ask(const protocol::Request& request, double timeout_s, const ShouldStop& should_stop);
  void close();

  /// Of the task that the worker holds. Empty if it has no device open.
  const std::string& task_key() const { return task_key_; }
  void set_task_key(std::string key) { task_key_ = std::move(key); }

 private:
  std::string name() const;
  protocol::Reply exchange(const Frame& request, double timeout_s, const ShouldStop& should_stop,
                           std::string* noise);

  std::string command_;
  double launch_timeout_s_;
  std::unique_ptr<ChildProcess> process_;
  std::string task_key_;
};

using WorkerLinks = std::vector<std::shared_ptr<WorkerLink>>;

}  // namespace runnel
