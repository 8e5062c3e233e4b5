#include "engine/measure/protocol.h"

#include <cstring>
#include <nlohmann/json.hpp>

#include "engine/support/error.h"
#include "engine/support/overloaded.h"

namespace runnel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceLimits, gflops, cache_gb_s, memory_gb_s)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Launch, symbol, tasks, threads, dynamic_shared_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelImage::Extra, elements, packed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelImage, prepare, run, extras, scratch_elements)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestCase::Argument, elements, constant)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestCase, key, arguments, output_elements, sample_offsets, cold_constants,
                                   follows_others)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimingSettings, number, repeat, budget_ms, fewest_samples, hopeless_ms)

namespace protocol {
namespace {

using Json = nlohmann::json;

Frame frame_of(const Json& header, std::string payload = {}) {
  return {header.dump(-1, ' ', false, Json::error_handler_t::replace), std::move(payload)};
}

// Expected values travel as raw floats, since JSON has no NaN or infinity.
Frame encode_task(const StartTask& task) {
  const std::span<const float> values = task.test.sample_values;
  return frame_of({{"request", "task"}, {"test", task.test}},
                  {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

StartTask decode_task(const Json& header, const std::string& payload) {
  StartTask task{header.at("test")};
  task.test.sample_values.resize(task.test.sample_offsets.size());
  if (payload.size() != task.test.sample_values.size() * sizeof(float)) {
    throw SystemError("a task's samples are incomplete");
  }
  std::memcpy(task.test.sample_values.data(), payload.data(), payload.size());
  return task;
}

}  // namespace

Frame encode(const Request& request) {
  return std::visit(
      Overloaded{
          [](const OpenDevice& open) { return frame_of({{"request", "open"}, {"target", open.target}}); },
          [](const StartTask& task) { return encode_task(task); },
          [](const Mount& mount) {
            return frame_of({{"request", "mount"}, {"slot", mount.slot}, {"image", mount.image}},
                            mount.image.binary);
          },
          [](const Probe& probe) {
            return frame_of({{"request", "probe"}, {"bandwidths", probe.bandwidths}});
          },
          [](const Time& time) {
            return frame_of({{"request", "time"}, {"slots", time.slot_count}, {"settings", time.settings}});
          }},
      request);
}

Frame encode(const Reply& reply) {
  return frame_of({{"status", status_name(reply.status)},
                   {"message", reply.message},
                   {"samples_ms", reply.samples_ms},
                   {"limits", reply.limits}});
}

Request decode_request(const Frame& frame) {
  try {
    const Json header = Json::parse(frame.header);
    const std::string kind = header.at("request");
    if (kind == "open") return OpenDevice{header.at("target")};
    if (kind == "task") return decode_task(header, frame.payload);
    if (kind == "time") return Time{header.at("slots"), header.at("settings")};
    if (kind == "probe") return Probe{header.at("bandwidths")};
    if (kind != "mount") throw SystemError("unknown request '" + kind + "'");
    Mount mount{header.at("slot"), header.at("image")};
    mount.image.binary = frame.payload;
    return mount;
  } catch (const Json::exception& error) {
    throw SystemError(std::string("unreadable request: ") + error.what());
  }
}

Reply decode_reply(const Frame& frame) {
  try {
    const Json header = Json::parse(frame.header);
    return {status_named(header.at("status")).value_or(TrialStatus::RuntimeError), header.at("message"),
            header.at("samples_ms"), header.at("limits")};
  } catch (const Json::exception& error) {
    throw SystemError(std::string("unreadable reply from the worker: ") + error.what());
  }
}

}  // namespace protocol
}  // namespace runnel
