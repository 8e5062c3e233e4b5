#include "sessions/tuning/tolerance.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/graph/rounding.h"
#include "engine/support/front_end.h"
#include "engine/support/json.h"
#include "engine/support/process.h"
#include "engine/tolerance/spending.h"

namespace runnel {
namespace {

/// The fingerprint of the samples, or nothing if `held` answers the settings without any.
std::optional<std::string> checked_samples(const Graph& graph, const Choice* held,
                                           const TuneSettings& settings) {
  if (!settings.tolerance && settings.samples.empty()) return {};
  if (graph.precision != Precision::Full) {
    throw InputError(
        fmt::format("a tolerance chooses each product's precision itself, so leave out the precision {}",
                    name_of(graph.precision)));
  }
  if (!settings.tolerance && held == nullptr) {
    throw InputError(
        "samples serve to judge a tolerance; " +
        worded({.command_line = "add one, as in --tolerance 0.02", .window = "give one under Accuracy"}));
  }
  if (!settings.samples.empty()) return read_samples(settings.samples, graph).fingerprint;
  if (held != nullptr && held->tolerance == settings.tolerance && held->weights == weights_fingerprint(graph))
    return {};
  throw InputError(fmt::format(
      "a tolerance needs samples, since seeded noise says nothing of real inputs. {}. Then name that folder "
      "{}",
      how_to_make_samples(graph), worded({.command_line = "with --samples", .window = "under Accuracy"})));
}

}  // namespace

void check_tolerance(const Graph& graph, const TuneSettings& settings) {
  checked_samples(graph, nullptr, settings);
}

std::shared_ptr<const Choice> choice_for(const SessionHeader& header, const Graph& graph,
                                         const std::shared_ptr<const Choice>& held,
                                         const TuneSettings& settings, const ShouldStop& should_stop) {
  constexpr double kTimeoutS = 6 * 3600;
  constexpr int kDepthOfChoice = 8;
  const std::optional<std::string> samples = checked_samples(graph, held.get(), settings);
  if (!samples) return held;
  const double tolerance = settings.tolerance ? *settings.tolerance : held->tolerance;
  if (held && held->tolerance == tolerance && held->samples_fingerprint == samples &&
      held->weights == weights_fingerprint(graph))
    return held;

  const nlohmann::json request{{"tolerance", tolerance},
                               {"samples", settings.samples},
                               {"seed", settings.seed},
                               {"is_at_hand", settings.workers.empty() && !header.predict_only},
                               {"ordinal", header.target.gpu.ordinal}};
  const auto is_stopped = [&] { return should_stop && should_stop(); };
  Choice choice;
  std::string refusal;
  ChildProcess confirmer({beside_executable("runnel-confirmer")});
  const std::optional<NoReply> silence = confirmer.channel().ask(
      {dump_json(request), to_line(header)}, kTimeoutS, is_stopped, [&](const Frame& reply) {
        refusal = reply.payload;
        if (refusal.empty()) choice = choice_from_json(parse_json(reply.header, kDepthOfChoice));
      });
  if (is_stopped()) throw Interrupted();
  if (silence) {
    throw SystemError("the run of the samples " +
                      confirmer.end_and_explain(1, silence->is_late ? "hung" : silence->fault));
  }
  if (!refusal.empty()) throw InputError(refusal);
  choice.samples_folder = std::filesystem::absolute(settings.samples).string();
  return std::make_shared<const Choice>(std::move(choice));
}

Frame answer_tolerance(const nlohmann::json& request, const std::string& header_line) try {
  const SessionHeader header = parse_header(header_line);
  ToleranceRequest wanted{request.at("tolerance"), header.target, {}, request.at("seed")};
  wanted.target.gpu.ordinal = request.at("ordinal");
  if (!request.at("is_at_hand")) wanted.stand_in = choose_target({"cpu"});
  GivenInputs given;
  given.fall_back_on(header.workload.dimensions);
  const Graph graph = load_graph(workload_of(header), given);
  const Samples samples = read_samples(request.at("samples").get<std::string>(), graph);
  return {dump_json(choice_to_json(spend_tolerance(graph, samples, wanted)))};
} catch (const InputError& error) {
  return {"{}", error.what()};
}

}  // namespace runnel
