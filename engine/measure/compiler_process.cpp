#include "engine/measure/compiler_process.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/support/json.h"
#include "engine/support/stopwatch.h"

namespace runnel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuResources, registers, spill_bytes, static_shared_bytes)

namespace {

using Json = nlohmann::json;

constexpr int kDeepestNesting = 8;
constexpr double kExitS = 1;

std::vector<std::string> builder_command() { return {beside_executable("runnel-builder")}; }

Frame answer(const Frame& request) {
  try {
    Binary binary = run_compiler(request.payload, parse_json(request.header, kDeepestNesting).get<Target>());
    return {dump_json({{"resources", binary.resources}}), std::move(binary.bytes)};
  } catch (const CompileError& error) {
    return {dump_json({{"rejected", error.what()}})};
  } catch (const SystemError& error) {
    return {dump_json({{"failed", error.what()}})};
  }
}

Binary binary_in(Frame reply) {
  const Json header = parse_json(reply.header, kDeepestNesting);
  if (header.contains("rejected")) throw CompileError(header["rejected"].get<std::string>());
  if (header.contains("failed")) throw SystemError(header["failed"].get<std::string>());
  return {std::move(reply.payload), header.at("resources")};
}

}  // namespace

CompilerProcess::CompilerProcess() : process_(std::in_place, builder_command()) {}

CompilerProcess::~CompilerProcess() {
  if (process_) process_->end(kExitS);
}

Binary CompilerProcess::run(std::string input, const Target& target, double timeout_s,
                            const std::function<bool()>& should_stop) {
  if (!process_) process_.emplace(builder_command());
  const Stopwatch watch;
  std::string fault;
  const auto keep_waiting = [&] {
    if (watch.seconds() >= timeout_s) fault = fmt::format("did not finish within {:g} s", timeout_s);
    if (should_stop && should_stop()) fault = "was stopped";
    return fault.empty();
  };
  const Channel channel(process_->channel(), process_->channel());
  try {
    if (channel.send({dump_json(target), std::move(input)}, keep_waiting)) {
      if (std::optional<Frame> reply = channel.receive(keep_waiting)) return binary_in(std::move(*reply));
    }
  } catch (const ProtocolError& error) {
    fault = std::string("sent ") + error.what();
  }
  const int status = process_->end(0);
  const std::string words = process_->errors();
  process_.reset();
  throw CompileError(fmt::format("the compiler {}{}{}",
                                 fault.empty() ? "ended with " + ending_text(status) : fault,
                                 words.empty() ? "" : ": ", words));
}

void serve_compilations(const Channel& channel) {
  while (const std::optional<Frame> request = channel.receive()) {
    if (!channel.send(answer(*request))) return;
  }
}

}  // namespace runnel
