#include "engine/support/janitor.h"

#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <istream>
#include <mutex>
#include <set>
#include <thread>

#include "engine/support/process.h"
#include "engine/support/stopwatch.h"

namespace runnel {
namespace {

// A message is a sign and an entry, and ends with a zero byte. An entry is a group's number or a path.
constexpr char kAdd = '+';
constexpr char kStrike = '-';

class JanitorLink {
 public:
  JanitorLink() {
    auto [near_end, far_end] = socket_pair();
    id_ = spawn({beside_executable("runnel-janitor")}, far_end.get(), far_end.get());
    channel_ = std::move(near_end);
  }
  ~JanitorLink() {
    shutdown(channel_.get(), SHUT_RDWR);
    reap(id_);
  }

  /// If someone has killed the janitor, Runnel still cleans up after itself in every other case.
  void tell(char sign, const std::string& entry) {
    const std::string message = sign + entry + '\0';
    const std::scoped_lock lock(mutex_);
    while (send(channel_.get(), message.data(), message.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) continue;
  }

 private:
  std::mutex mutex_;
  Descriptor channel_;
  pid_t id_ = -1;
};

JanitorLink& janitor() {
  static JanitorLink link;
  return link;
}

/// A last message without its zero byte was cut short, and may name the folder above the one that it means.
std::set<std::string> entries_left(std::istream& input) {
  std::set<std::string> entries;
  for (std::string message; std::getline(input, message, '\0') && !input.eof();) {
    if (message.starts_with(kAdd)) entries.insert(message.substr(1));
    if (message.starts_with(kStrike)) entries.erase(message.substr(1));
  }
  return entries;
}

/// A launcher gets a moment to withdraw its job, and a compiler to remove its own files.
void end_groups(const std::vector<pid_t>& groups) {
  constexpr double kGraceS = 1;
  for (const pid_t group : groups) kill(-group, SIGTERM);
  const auto lives = [](pid_t group) { return kill(-group, 0) == 0; };
  for (const Stopwatch watch; watch.seconds() < kGraceS && std::ranges::any_of(groups, lives);) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  for (const pid_t group : groups) kill(-group, SIGKILL);
}

}  // namespace

Leftover::Leftover(pid_t process_group) : entry_(std::to_string(process_group)) {
  janitor().tell(kAdd, entry_);
}

Leftover::Leftover(const std::filesystem::path& path) : entry_(std::filesystem::absolute(path)) {
  janitor().tell(kAdd, entry_);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has started the janitor.
Leftover::~Leftover() { janitor().tell(kStrike, entry_); }

void Leftover::summon_janitor() { janitor(); }

void clean_up_after(std::istream& input) {
  std::vector<pid_t> groups;
  std::vector<std::string> paths;
  for (const std::string& entry : entries_left(input)) {
    if (entry.starts_with('/')) {
      paths.push_back(entry);
    } else if (const auto group = static_cast<pid_t>(std::strtol(entry.c_str(), nullptr, 10)); group > 1) {
      groups.push_back(group);
    }
  }
  end_groups(groups);
  std::error_code error;
  for (const std::string& path : paths) std::filesystem::remove_all(path, error);
}

}  // namespace runnel
