#include "sessions/log/session_model.h"

#include "engine/support/error.h"

namespace runnel {

constexpr const char* kOwnNetworksFile = "own.weights";
constexpr const char* kResidualFile = "refit.weights";

SessionModel read_session_model(const std::filesystem::path& session, const ModelChange& change) {
  if (change.networks == "none") return {CostModel(CostModelKind::Analytic, 0), "the prior alone"};
  SessionModel found;
  try {
    if (change.networks == "own") {
      found.model.set_pretrained(load_ensemble(session / kOwnNetworksFile));
      found.name = "the session's own weights";
    }
    if (change.refitted) {
      found.model.set_residual(load_ensemble(session / kResidualFile));
      found.name = "the session's refitted model";
    }
  } catch (const InputError& error) {
    found.name += std::string(" (") + error.what() + ")";
  }
  return found;
}

void save_own_networks(const std::filesystem::path& session, const Ensemble& networks) {
  save_ensemble(networks, session / kOwnNetworksFile);
}

void save_residual(const std::filesystem::path& session, const Ensemble& residual) {
  save_ensemble(residual, session / kResidualFile);
}

}  // namespace runnel
