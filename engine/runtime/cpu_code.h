#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "engine/runtime/c/device.h"

namespace runnel {

/// Maps a CPU kernel's binary into memory, and gives each launch its function. The result keeps them alive.
///
/// The binary is machine code and constants that run on any page. A zero byte follows, and then a line for
/// each function, with its name and its offset. Throws `SystemError` if a function is missing.
std::shared_ptr<void> load_cpu_code(const std::string& binary, std::span<device_launch> launches);

/// The offsets of that binary's functions, by their names.
std::map<std::string, size_t> functions_in(const std::string& binary);

}  // namespace runnel
