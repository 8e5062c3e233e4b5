#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/measure/worker_link.h"
#include "sessions/tuning/settings.h"

/// A session's side of a tolerance. The kernels that judge it run in a `runnel-confirmer` process.
namespace runnel {

/// The choice that a run goes on with: `held` if that answers the settings for these weights and samples, or
/// if they ask for nothing, and otherwise a new one. Throws `InputError` if the settings or the samples are
/// unfit, and `Interrupted` if `should_stop` says so.
std::shared_ptr<const Choice> choice_for(const SessionHeader& header, const Graph& graph,
                                         const std::shared_ptr<const Choice>& held,
                                         const TuneSettings& settings, const ShouldStop& should_stop);
/// Makes the same checks for a new session, and runs nothing.
void check_tolerance(const Graph& graph, const TuneSettings& settings);

/// The side of a `runnel-confirmer`.
Frame answer_tolerance(const nlohmann::json& request, const std::string& header_line);

}  // namespace runnel
