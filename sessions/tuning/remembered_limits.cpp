#include "sessions/tuning/remembered_limits.h"

#include <fmt/format.h>

#include <cstdlib>

#include "engine/support/files.h"
#include "engine/support/hash.h"
#include "sessions/log/state.h"

namespace runnel {
namespace {

std::optional<std::filesystem::path> cache_folder() {
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", ""}, {"HOME", ".cache"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && value[0] == '/') return std::filesystem::path(value) / below / "runnel";
  }
  return {};
}

/// The file has the form of a log's line, so its checksum guards it. A damaged one is soon replaced.
DeviceLimits read_limits(const std::filesystem::path& file) {
  try {
    const std::optional<Record> record = parse_record(read_file(file));
    if (record && std::holds_alternative<Probe>(*record)) return std::get<Probe>(*record).limits();
    return {};
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace

DeviceLimits remember_limits(const Target& device, const DeviceLimits& probed) {
  const std::optional<std::filesystem::path> folder = cache_folder();
  if (!folder) return probed;
  const std::filesystem::path file =
      *folder / "roofs" / fmt::format("{:016x}.json", stable_hash(device.description()));
  const DeviceLimits best = highest_of(read_limits(file), probed);
  try {
    write_file(file, to_line(Probe::of(0, best)));
  } catch (const std::runtime_error&) {
    return best;
  }
  return best;
}

}  // namespace runnel
