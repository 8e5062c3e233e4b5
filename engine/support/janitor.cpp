#include "engine/support/janitor.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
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

std::set<std::string> entries_left(int input) {
  std::set<std::string> entries;
  std::string pending;
  std::array<char, 4096> chunk{};
  while (true) {
    const ssize_t count = read(input, chunk.data(), chunk.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return entries;
    pending.append(chunk.data(), static_cast<size_t>(count));
    for (size_t end = 0; (end = pending.find('\0')) != std::string::npos; pending.erase(0, end + 1)) {
      if (pending[0] == kAdd) entries.insert(pending.substr(1, end - 1));
      if (pending[0] == kStrike) entries.erase(pending.substr(1, end - 1));
    }
  }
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

void clean_up_after(int input) {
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
