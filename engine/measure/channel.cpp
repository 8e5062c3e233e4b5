#include "engine/measure/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>

namespace runnel {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint32_t kMagic = 0x316c6e72;  // "rnl1"
constexpr uint32_t kLongestPart = 1U << 28U;
using Prefix = std::array<uint32_t, 3>;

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
  const Prefix prefix{kMagic, static_cast<uint32_t>(frame.header.size()),
                      static_cast<uint32_t>(frame.payload.size())};
  std::string bytes(sizeof prefix, '\0');
  std::memcpy(bytes.data(), prefix.data(), sizeof prefix);
  bytes += frame.header + frame.payload;
  for (std::string_view rest = bytes; !rest.empty();) {
    if (!wait_for(output_, POLLOUT, keep_waiting)) return false;
    const ssize_t count = write_some(output_, rest);
    if (count < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (count > 0) rest.remove_prefix(static_cast<size_t>(count));
  }
  return true;
}

bool Channel::read_exactly(std::string& bytes, const KeepWaiting& keep_waiting) const {
  for (size_t done = 0; done < bytes.size();) {
    if (!wait_for(input_, POLLIN, keep_waiting)) return false;
    const ssize_t count = read(input_, bytes.data() + done, bytes.size() - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) done += static_cast<size_t>(count);
  }
  return true;
}

std::optional<Frame> Channel::receive(const KeepWaiting& keep_waiting) const {
  Prefix prefix{};
  std::string start(sizeof prefix, '\0');
  if (!read_exactly(start, keep_waiting)) return {};
  std::memcpy(prefix.data(), start.data(), sizeof prefix);
  if (prefix[0] != kMagic || prefix[1] > kLongestPart || prefix[2] > kLongestPart) return {};
  Frame frame{std::string(prefix[1], '\0'), std::string(prefix[2], '\0')};
  if (!read_exactly(frame.header, keep_waiting) || !read_exactly(frame.payload, keep_waiting)) return {};
  return frame;
}

}  // namespace runnel
