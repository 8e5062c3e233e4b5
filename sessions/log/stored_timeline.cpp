#include "sessions/log/stored_timeline.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/support/error.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

nlohmann::json with_time(nlohmann::json entry, const KernelTime& time) {
  entry["ms"] = time.ms;
  entry["median_ms"] = time.median_ms;
  entry["interval_ms"] = {time.interval.low, time.interval.high};
  return entry;
}

KernelTime read_kernel_time(const nlohmann::json& entry) {
  const nlohmann::json& interval = entry.at("interval_ms");
  const KernelTime time{entry.at("ms"), entry.at("median_ms"), {interval.at(0), interval.at(1)}};
  if (std::min({time.ms, time.median_ms, time.interval.low, time.interval.high}) < 0)
    throw InputError("a timeline has a negative time");
  return time;
}

std::vector<size_t> read_call_positions(const nlohmann::json& list, size_t calls) {
  std::vector<size_t> positions = list;
  if (std::ranges::any_of(positions, [&](size_t position) { return position >= calls; }))
    throw InputError("a kernel of a timeline names an unknown call");
  return positions;
}

std::string read_printable(const nlohmann::json& text) { return printable(text.get<std::string>()); }

}  // namespace

void to_json(nlohmann::json& json, const Timeline& timeline) {
  json = {{"calls", nlohmann::json::array()}, {"peer_kernels", nlohmann::json::array()}};
  for (const Timeline::Call& call : timeline.calls)
    json["calls"].push_back(with_time({{"task", call.task}, {"node", call.node}}, call.time));
  for (const Timeline::PeerKernel& kernel : timeline.peer_kernels) {
    const nlohmann::json entry{{"name", kernel.name},
                               {"op", kernel.op},
                               {"calls", kernel.calls},
                               {"helped_calls", kernel.helped_calls}};
    json["peer_kernels"].push_back(with_time(entry, kernel.time));
  }
}

void from_json(const nlohmann::json& json, Timeline& timeline) {
  timeline = {};
  for (const nlohmann::json& call : json.at("calls"))
    timeline.calls.push_back({call.at("task"), read_printable(call.at("node")), read_kernel_time(call)});
  for (const nlohmann::json& kernel : json.at("peer_kernels")) {
    timeline.peer_kernels.push_back({read_printable(kernel.at("name")), read_printable(kernel.at("op")),
                                     read_kernel_time(kernel),
                                     read_call_positions(kernel.at("calls"), timeline.calls.size()),
                                     read_call_positions(kernel.at("helped_calls"), timeline.calls.size())});
  }
}

}  // namespace runnel
