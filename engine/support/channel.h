#pragma once

#include <functional>
#include <optional>
#include <string>

#include "engine/support/error.h"

namespace runnel {

/// One message between Runnel and a worker or a builder. On the wire: a magic word and the two lengths, each
/// 32 bits and little-endian, then the two parts.
struct Frame {
  std::string header;  ///< A JSON object.
  std::string payload{};
};

/// The peer sent something that it should not have. The channel is of no further use.
class ProtocolError : public SystemError {
 public:
  using SystemError::SystemError;
};

/// Why a request got no reply.
struct NoReply {
  bool is_late = false;
  std::string fault{};  ///< It completes "the peer ...". Empty if the peer is gone, or the wait was stopped.
};

/// Sends and receives frames over a pair of descriptors, which it does not own.
class Channel {
 public:
  /// Asked a few times a second during a wait. False abandons the transfer, and with it the channel.
  using KeepWaiting = std::function<bool()>;

  Channel(int input, int output) : input_(input), output_(output) {}

  /// False if the peer is gone or the wait was abandoned.
  bool send(const Frame& frame, const KeepWaiting& keep_waiting = {}) const;
  /// Nothing if the peer is gone or the wait was abandoned. Throws `ProtocolError` for what is no frame.
  /// With `noise`, text before the frame goes there instead: a login script may print a banner.
  std::optional<Frame> receive(const KeepWaiting& keep_waiting = {}, std::string* noise = nullptr) const;

  /// Sends a request, and hands the reply to `take`, which may throw `ProtocolError`.
  std::optional<NoReply> ask(const Frame& request, double timeout_s, const std::function<bool()>& should_stop,
                             const std::function<void(Frame)>& take, std::string* noise = nullptr) const;

 private:
  bool append(std::string& bytes, size_t count, const KeepWaiting& keep_waiting) const;

  int input_;
  int output_;
};

}  // namespace runnel
