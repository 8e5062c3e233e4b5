#include "engine/support/channel.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "engine/support/stopwatch.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "rnl1";
constexpr uint32_t kMaxPartBytes = 1U << 28U;
constexpr size_t kMaxNoiseBytes = 1U << 16U;
using Lengths = std::array<uint32_t, 2>;

bool wait_for(int descriptor, int16_t events, const Channel::KeepWaiting& keep_waiting) {
  constexpr int kPollMilliseconds = 100;
  pollfd watched{descriptor, events, 0};
  while (!keep_waiting || keep_waiting()) {
    const int ready = poll(&watched, 1, keep_waiting ? kPollMilliseconds : -1);
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) return false;
  }
  return false;
}

/// On a socket a dead peer gives an error rather than SIGPIPE. A launcher may hand the worker pipes.
ssize_t write_some(int descriptor, std::string_view bytes) {
  const ssize_t count = send(descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  return count < 0 && errno == ENOTSOCK ? write(descriptor, bytes.data(), bytes.size()) : count;
}

}  // namespace

bool Channel::send(const Frame& frame, const KeepWaiting& keep_waiting) const {
  const Lengths lengths{static_cast<uint32_t>(frame.header.size()),
                        static_cast<uint32_t>(frame.payload.size())};
  std::string bytes(kMagic);
  bytes.append(reinterpret_cast<const char*>(lengths.data()), sizeof lengths);
  bytes.append(frame.header).append(frame.payload);
  for (std::string_view rest = bytes; !rest.empty();) {
    if (!wait_for(output_, POLLOUT, keep_waiting)) return false;
    const ssize_t count = write_some(output_, rest);
    if (count < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (count > 0) rest.remove_prefix(static_cast<size_t>(count));
  }
  return true;
}

// Memory is taken as the bytes come, since a length may be garbage.
bool Channel::append(std::string& bytes, size_t count, const KeepWaiting& keep_waiting) const {
  constexpr size_t kChunk = 1U << 18U;
  for (const size_t end = bytes.size() + count; bytes.size() < end;) {
    if (!wait_for(input_, POLLIN, keep_waiting)) return false;
    const size_t done = bytes.size();
    bytes.resize(std::min(done + kChunk, end));
    const ssize_t got = read(input_, bytes.data() + done, bytes.size() - done);
    const bool goes_on = got > 0 || (got < 0 && (errno == EINTR || errno == EAGAIN));
    bytes.resize(done + static_cast<size_t>(std::max<ssize_t>(got, 0)));
    if (!goes_on) return false;
  }
  return true;
}

std::optional<Frame> Channel::receive(const KeepWaiting& keep_waiting, std::string* noise) const {
  std::string own_start;
  std::string& start = noise != nullptr ? *noise : own_start;
  if (!append(start, kMagic.size(), keep_waiting)) return {};
  while (!start.ends_with(kMagic)) {
    if (noise == nullptr || start.size() > kMaxNoiseBytes) {
      throw ProtocolError("something that is no frame, starting '" + printable(start.substr(0, 40)) + "'");
    }
    if (!append(start, 1, keep_waiting)) return {};
  }
  start.resize(start.size() - kMagic.size());

  Lengths lengths{};
  std::string stored;
  if (!append(stored, sizeof lengths, keep_waiting)) return {};
  std::memcpy(lengths.data(), stored.data(), sizeof lengths);
  if (lengths[0] > kMaxPartBytes || lengths[1] > kMaxPartBytes)
    throw ProtocolError("a frame of over 256 MiB");
  Frame frame;
  if (!append(frame.header, lengths[0], keep_waiting) || !append(frame.payload, lengths[1], keep_waiting))
    return {};
  return frame;
}

std::optional<NoReply> Channel::ask(const Frame& request, double timeout_s,
                                    const std::function<bool()>& should_stop,
                                    const std::function<void(Frame)>& take, std::string* noise) const {
  const Stopwatch watch;
  bool is_late = false;
  const auto keep_waiting = [&] {
    is_late = watch.seconds() >= timeout_s;
    return !is_late && !(should_stop && should_stop());
  };
  try {
    // A launcher that has already ended may still have left its reason, as noise.
    const bool listens = send(request, keep_waiting) || noise != nullptr;
    if (std::optional<Frame> reply = listens ? receive(keep_waiting, noise) : std::nullopt) {
      take(std::move(*reply));
      return {};
    }
  } catch (const ProtocolError& error) {
    return NoReply{false, std::string("sent ") + error.what()};
  }
  return NoReply{is_late, is_late ? fmt::format("gave no answer within {:g} s", timeout_s) : ""};
}

}  // namespace runnel
