#include "engine/support/error.h"

#include <fmt/format.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace runnel {

void internal_error(std::string_view what, std::source_location where) {
  const std::string file = std::filesystem::path(where.file_name()).filename();
  throw InternalError(fmt::format("internal error at {}:{}: {}", file, where.line(), what));
}

void throw_errno(std::string_view what) {
  const std::string reason = std::generic_category().message(errno);
  throw SystemError(fmt::format("{}: {}", what, reason));
}

}  // namespace runnel
