#include "engine/runtime/cpu_code.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <sstream>

#include "engine/support/error.h"
#include "engine/support/files.h"

namespace runnel {

std::map<std::string, size_t> functions_in(const std::string& binary) {
  std::map<std::string, size_t> offsets;
  std::istringstream lines(binary.substr(binary.rfind('\0') + 1));
  for (std::string name; lines >> name;) lines >> offsets[name];
  return offsets;
}

std::shared_ptr<void> load_cpu_code(const std::string& binary, std::span<device_launch> launches) {
  const size_t bytes = binary.rfind('\0') + 1;
  if (bytes == 0) throw SystemError("cannot load a kernel: it has no list of functions");
  // Through a file, no page is ever both writable and executable, and the system keeps Arm's caches in step.
  const MemoryFile file(binary);
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_POPULATE, file.descriptor(), 0);
  if (start == MAP_FAILED) throw_errno("cannot load a kernel");
  std::shared_ptr<void> code(start, [bytes](void* owned) { munmap(owned, bytes); });

  const std::map<std::string, size_t> offsets = functions_in(binary);
  for (device_launch& launch : launches) {
    const auto offset = offsets.find(launch.symbol);
    if (offset == offsets.end() || offset->second >= bytes)
      throw SystemError(fmt::format("a kernel lacks the function '{}'", launch.symbol));
    launch.function = reinterpret_cast<device_function*>(static_cast<char*>(start) + offset->second);
  }
  return code;
}

}  // namespace runnel
