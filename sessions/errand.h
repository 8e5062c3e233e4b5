#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace runnel {

/// A schedule as logs and people name it.
struct NamedSchedule {
  std::string sketch;
  std::map<std::string, int64_t> knobs;

  bool operator==(const NamedSchedule&) const = default;
};

/// What the user asks of one task, beside the search.
struct Errand {
  std::string task;
  /// Each becomes a trial. If there are several, a retiming then has them side by side.
  std::vector<NamedSchedule> schedules;
  bool searches = false;           ///< Whether a few rounds follow, which start from the first.
  std::set<std::string> locked{};  ///< The knobs that those rounds leave alone.
};

}  // namespace runnel
