#pragma once

#include <source_location>
#include <stdexcept>
#include <string_view>

namespace runnel {

/// The user's input is wrong or unsupported. The message names the cause.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The machine let us down: a full disk, a missing compiler, a driver error.
class SystemError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bug in Runnel. A rejected candidate is none of these three: it is a `TrialStatus`.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void internal_error(std::string_view what,
                                 std::source_location where = std::source_location::current());

/// Throws `InternalError` unless `holds`. Active in every build type.
inline void ensure(bool holds, std::string_view what,
                   std::source_location where = std::source_location::current()) {
  if (!holds) internal_error(what, where);
}

/// Throws `SystemError` with `what` and the text of `errno`.
[[noreturn]] void throw_errno(std::string_view what);

}  // namespace runnel
