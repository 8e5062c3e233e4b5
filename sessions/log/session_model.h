#pragma once

#include "engine/cost/cost_model.h"
#include "sessions/log/log.h"

/// A session keeps its cost model, so that every prediction about it comes from the model that its search
/// ended with. The networks are too large for the log, so they lie in files beside it.
namespace runnel {

struct SessionModel {
  CostModel model{CostModelKind::Neural, 0};
  std::string name = "the shipped model";  ///< It completes "predicted by ...".
};

/// The model that `change` describes. If a file of it is missing or damaged, this does without that part, and
/// its name says so.
SessionModel read_session_model(const std::filesystem::path& session, const ModelChange& change);

// Each writes one of the files. The `ModelChange` that names it comes after.
void save_own_networks(const std::filesystem::path& session, const Ensemble& networks);
void save_residual(const std::filesystem::path& session, const Ensemble& residual);

}  // namespace runnel
