#include "engine/measure/protocol.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/formula/stored_form.h"
#include "engine/support/json.h"
#include "engine/support/overloaded.h"
#include "engine/support/text.h"

namespace runnel {

void to_json(nlohmann::json& stored, DataType type) { stored = facts_of(type).name; }
void from_json(const nlohmann::json& stored, DataType& type) {
  const std::optional<DataType> named = type_named(stored.get<std::string>());
  if (!named) throw InputError("it names an unknown type");
  type = *named;
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceLimits, gflops, cache_gb_s, memory_gb_s)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EventCounts, by_name, why_none)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelSamples, threads, runs, lost_share, by_offset, counts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Machine, cpus, gpus, why_no_gpu, memory_bytes, usable_threads)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Launch, symbol, items, threads, dynamic_shared_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelImage::Extra, bytes, packed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelImage, prepare, compute, extras, scratch_bytes, sizes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestValues, lowest, count, step, octaves)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestCase::Argument, elements, constant, values, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestCase, key, arguments, output_elements, output_type, sample_offsets,
                                   tolerance, has_steps, cold_constants, follows_others)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimingSettings, number, repeat, budget_ms, fewest_samples, hopeless_ms)

namespace protocol {
namespace {

using Json = nlohmann::json;

constexpr int kMaxJsonDepth = 16;
constexpr size_t kMaxMessageLength = 4000;

template <class Read>
auto decode(const Frame& frame, const char* what, Read read) {
  try {
    return read(parse_json(frame.header, kMaxJsonDepth));
  } catch (const Json::exception& error) {
    throw ProtocolError(fmt::format("an unreadable {}: {}", what, error.what()));
  } catch (const InputError& error) {
    throw ProtocolError(fmt::format("an unreadable {}: {}", what, error.what()));
  }
}

Json header_of(const Request& request) {
  return std::visit(
      Overloaded{
          [](const Hello&) { return Json{{"request", "hello"}}; },
          [](const OpenDevice& open) { return Json{{"request", "open"}, {"target", open.target}}; },
          [](const StartTask& task) { return Json{{"request", "task"}, {"test", task.test}}; },
          [](const Load& load) {
            return Json{{"request", "load"}, {"slot", load.slot}, {"image", load.image}};
          },
          [](const Probe& probe) { return Json{{"request", "probe"}, {"bandwidths", probe.bandwidths}}; },
          [](const Profile& profile) { return Json{{"request", "profile"}, {"seconds", profile.seconds}}; },
          [](const Time& time) {
            return Json{{"request", "time"}, {"slots", time.slot_count}, {"settings", time.settings}};
          }},
      request);
}

Machine read_machine(const Json& stored) {
  Machine machine = stored;
  if (machine.cpus.empty() || machine.usable_threads < 1 ||
      std::ranges::count(machine.cpus, DeviceKind::Cpu, &Target::kind) != std::ssize(machine.cpus) ||
      std::ranges::count(machine.gpus, DeviceKind::Cuda, &Target::kind) != std::ssize(machine.gpus)) {
    throw InputError("its list of devices is out of order");
  }
  machine.why_no_gpu = printable(machine.why_no_gpu);
  return machine;
}

}  // namespace

Frame encode(const Request& request, double timeout_s) {
  Json header = header_of(request);
  header["timeout_s"] = timeout_s;
  const auto* load = std::get_if<Load>(&request);
  return {dump_json(header), load != nullptr ? load->image.binary : ""};
}

// Outputs travel as raw doubles, since JSON has no NaN or infinity.
Frame encode(const Reply& reply) {
  Json header{
      {"protocol", kVersion},      {"release", RUNNEL_VERSION},      {"status", status_name(reply.status)},
      {"message", reply.message},  {"samples_ms", reply.samples_ms}, {"limits", reply.limits},
      {"disputed", reply.disputed}};
  if (reply.is_disturbed) header["disturbed"] = true;
  if (reply.machine) header["machine"] = *reply.machine;
  if (reply.profile) header["profile"] = *reply.profile;
  const auto* bytes = reinterpret_cast<const char*>(reply.outputs.data());
  return {dump_json(header), {bytes, bytes + reply.outputs.size() * sizeof(double)}};
}

Terms decode_terms(const Frame& request) {
  return decode(request, "request", [](const Json& header) {
    return Terms{header.at("timeout_s"), header.at("request") == "open"};
  });
}

Request decode_request(const Frame& frame) {
  return decode(frame, "request", [&](const Json& header) -> Request {
    const std::string kind = header.at("request");
    if (kind == "hello") return Hello{};
    if (kind == "open") return OpenDevice{header.at("target")};
    if (kind == "task") return StartTask{header.at("test")};
    if (kind == "time") return Time{header.at("slots"), header.at("settings")};
    if (kind == "probe") return Probe{header.at("bandwidths")};
    if (kind == "profile") return Profile{header.at("seconds")};
    if (kind != "load") throw ProtocolError("an unknown request, '" + printable(kind) + "'");
    Load load{header.at("slot"), header.at("image")};
    load.image.binary = frame.payload;
    return load;
  });
}

Reply decode_reply(const Frame& frame) {
  return decode(frame, "reply", [&](const Json& header) {
    if (header.at("protocol") != kVersion) {
      throw ProtocolError(
          fmt::format("protocol {} of release {}, and this Runnel, {}, speaks protocol {}; install one "
                      "release on both sides",
                      dump_json(header.at("protocol")), printable(header.value("release", "?")),
                      RUNNEL_VERSION, kVersion));
    }
    const std::optional<TrialStatus> status = status_named(header.at("status"));
    if (!status || status == TrialStatus::Predicted) throw InputError("it has an unknown status");
    if (frame.payload.size() % sizeof(double) != 0) throw InputError("its outputs are cut short");
    Reply reply{.status = *status,
                .message = printable(header.at("message").get<std::string>().substr(0, kMaxMessageLength)),
                .outputs = std::vector<double>(frame.payload.size() / sizeof(double)),
                .samples_ms = header.at("samples_ms"),
                .is_disturbed = header.value("disturbed", false),
                .limits = header.at("limits"),
                .disputed = header.at("disputed")};
    std::ranges::copy(frame.payload, reinterpret_cast<char*>(reply.outputs.data()));
    if (header.contains("machine")) reply.machine = read_machine(header["machine"]);
    if (header.contains("profile")) reply.profile = header["profile"].get<KernelSamples>();
    return reply;
  });
}

}  // namespace protocol
}  // namespace runnel
