#include "engine/deploy/peer.h"

#include <fmt/format.h>

#include <cfloat>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/deploy/peer_attribution.h"
#include "engine/io/npy.h"
#include "engine/support/front_end.h"
#include "engine/support/json.h"
#include "engine/support/statistics.h"
#include "engine/support/text.h"
#include "engine/tensor/difference.h"

namespace runnel {
namespace {

constexpr double kPeerPatienceS = 3600;
constexpr double kTurnSeconds = 0.4;
/// The profiler gives about this much for a kernel that does nothing, so a true time may be that much
/// shorter.
constexpr double kProfilerOverheadMs = 0.01;

}  // namespace

double largest_error(const HostTensor& ours, const HostTensor& theirs) {
  if (ours.shape != theirs.shape) return DBL_MAX;
  const std::vector<double> actual = ours.doubles();
  const std::vector<double> expected = theirs.doubles();
  double difference = 0;
  double largest = 0;
  for (size_t at = 0; at < actual.size(); ++at) {
    if (std::isfinite(expected[at])) largest = std::max(largest, std::abs(expected[at]));
    if (actual[at] == expected[at] || (std::isnan(actual[at]) && std::isnan(expected[at]))) continue;
    if (!std::isfinite(actual[at] - expected[at])) return DBL_MAX;
    difference = std::max(difference, std::abs(actual[at] - expected[at]));
  }
  return largest > 0 ? difference / largest : difference;
}

Peer::Peer(const std::string& python) : scratch_(std::filesystem::temp_directory_path()) {
  const std::string advice =
      fmt::format("install it with `{} -m pip install onnxruntime`, or name another Python {}", python,
                  worded({.command_line = "with --python", .window = "in the field Python"}));
  try {
    process_.emplace(std::vector<std::string>{python, beside_executable("runnel_peer.py")});
    result_.peer = printable(ask({{"request", "hello"}}).at("peer").get<std::string>());
  } catch (const std::runtime_error& error) {
    throw InputError(
        fmt::format("'{}' has no ONNX Runtime to compare with ({}); {}", python, error.what(), advice));
  }
}

nlohmann::json Peer::ask(const nlohmann::json& request) {
  constexpr int kMaxDepth = 6;
  nlohmann::json reply;
  std::string banner;
  const std::optional<NoReply> failure = process_->channel().ask(
      {dump_json(request)}, kPeerPatienceS, {},
      [&](const Frame& frame) { reply = parse_json(frame.header, kMaxDepth); }, &banner);
  if (failure) throw SystemError("Python " + process_->end_and_explain(1, failure->fault));
  if (reply.contains("error")) throw InputError(printable(reply["error"].get<std::string>()));
  return reply;
}

void Peer::load(const Workload& workload, GivenInputs& given, const Target& target) {
  model_file_ = onnx_file_of(workload, given, scratch_ / "");
  const nlohmann::json reply = ask({{"request", "load"},
                                    {"model", model_file_},
                                    {"threads", target.has_own_memory() ? 0 : target.cpu.threads},
                                    {"gpu", target.has_own_memory() ? target.gpu.ordinal : -1}});
  result_.provider = printable(reply.at("provider").get<std::string>());
  inputs_ = reply.at("inputs");
  // An operator's weights have gone into its file.
  for (const std::string& name : given.names()) {
    if (std::ranges::count(inputs_, name) > 0 || (name == "w" && file_of(workload).empty())) continue;
    throw InputError(fmt::format("'{}' is a constant of the model, which ONNX Runtime cannot replace", name));
  }
}

PeerRace Peer::race(CompiledModel& model, const Graph& graph, const GivenInputs& given, int turns) {
  std::vector<std::string> files;
  for (const std::string& name : inputs_) {
    const auto own =
        std::ranges::find(graph.inputs, name, [&](ValueId input) { return graph.values[input].name; });
    // An input that decides a shape has become a constant of the graph.
    files.push_back(scratch_ / fmt::format("input_{}.npy", files.size()));
    write_npy(files.back(), own != graph.inputs.end()
                                ? model.input(static_cast<size_t>(own - graph.inputs.begin()))
                                : *given.find(name));
  }
  const std::vector<std::string> outputs =
      ask({{"request", "run"}, {"inputs", files}, {"folder", scratch_ / ""}}).at("outputs");
  ++races_;
  model.run();
  result_.sizes = model.sizes();
  result_.max_error = result_.rms_error = 0;
  result_.tolerance = graph.choice && graph.choice->taken > 0 ? graph.choice->tolerance : 0;
  for (size_t o = 0; o < outputs.size(); ++o) {
    const HostTensor found = model.output(o), wanted = read_tensor(outputs[o]);
    result_.max_error = std::max(result_.max_error, largest_error(found, wanted));
    if (is_floating(found.type))
      result_.rms_error =
          std::max(result_.rms_error, std::min<double>(error_against(found, wanted), FLT_MAX));
  }

  std::vector<double> ours, theirs, speedups;
  for (int turn = 0; turn < turns; ++turn) {
    ours.push_back(median(model.time_runs(0, kTurnSeconds)));
    theirs.push_back(median(ask({{"request", "time"}, {"seconds", kTurnSeconds}}).at("samples_ms")));
    speedups.push_back(theirs.back() / ours.back());
  }
  result_.numbers = narrowest_numbers(graph);
  result_.latency_ms = median(ours);
  result_.peer_ms = median(theirs);
  if (turns > 1) {
    result_.interval_ms = median_interval(ours);
    result_.peer_interval_ms = median_interval(theirs);
  }
  result_.lowest_speedup = std::ranges::min(speedups);
  result_.highest_speedup = std::ranges::max(speedups);
  return result_;
}

std::vector<std::vector<Timeline::PeerKernel>> Peer::profile(const Partition& partition, int runs) {
  std::vector<std::vector<Timeline::PeerKernel>> profiles(races_);
  if (!result_.provider.starts_with("CPU")) return profiles;
  const nlohmann::json reply = ask({{"request", "profile"}, {"runs", runs}, {"folder", scratch_ / ""}});
  const std::vector<NamedNode> written = read_onnx_nodes(model_file_);
  const std::vector<NamedNode> optimized = read_onnx_nodes(reply.at("optimized").get<std::string>());
  std::vector<CallNodes> calls;
  calls.reserve(partition.graph.nodes.size());
  for (const Node& node : partition.graph.nodes)
    calls.push_back({partition.task_of_node[calls.size()], node.caption.nodes});

  for (size_t race = 0; race < races_; ++race) {
    const nlohmann::json& profile = reply.at("profiles").at(race);
    std::vector<Timeline::PeerKernel>& kernels = profiles[race];
    for (KernelTime& time : kernel_times(profile.at("runs_ms"))) {
      time.interval.low = std::max(time.interval.low - kProfilerOverheadMs, 0.0);
      const size_t at = kernels.size();
      kernels.push_back({profile.at("names").at(at), profile.at("ops").at(at), time});
    }
    attribute_kernels(kernels, written, optimized, calls);
    for (Timeline::PeerKernel& kernel : kernels) {
      kernel.name = printable(kernel.name);
      kernel.op = printable(kernel.op);
    }
  }
  return profiles;
}

}  // namespace runnel
