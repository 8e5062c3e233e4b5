#pragma once

#include <functional>
#include <optional>
#include <string>

namespace runnel {

/// One message between Runnel and its worker. On the wire: a magic word and the two lengths, each
/// 32 bits and little-endian, then the two parts.
struct Frame {
  std::string header;  ///< A JSON object.
  std::string payload{};
};

/// Sends and receives frames over a pair of descriptors, which it does not own.
class Channel {
 public:
  /// Asked a few times a second during a wait. False abandons the transfer, and with it the channel.
  using KeepWaiting = std::function<bool()>;

  Channel(int input, int output) : input_(input), output_(output) {}

  /// False if the peer is gone or the wait was abandoned.
  bool send(const Frame& frame, const KeepWaiting& keep_waiting = {}) const;
  /// Nothing if the peer is gone, sent something that is no frame, or the wait was abandoned.
  std::optional<Frame> receive(const KeepWaiting& keep_waiting = {}) const;

 private:
  bool read_exactly(std::string& bytes, const KeepWaiting& keep_waiting) const;

  int input_;
  int output_;
};

}  // namespace runnel
