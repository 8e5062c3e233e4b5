#include "engine/features/device_model.h"

namespace runnel {

Formula apply_prior(NestProfile& profile, const Target& target, const DeviceModel& model) {
  Formula total = static_cast<double>(profile.regions) * model.launch_cycles;
  const std::vector<Cycles> parts = model.cycles(profile, target);
  for (const Cycles& part : parts) total += part.total;
  for (size_t s = 0; s < parts.size(); ++s) {
    profile.statements[s].time_share = parts[s].total / total;
    profile.statements[s].core_share = parts[s].core / total;
    profile.statements[s].refill_share = parts[s].refill / total;
  }
  return total / (target.clock_ghz * 1e6);
}

}  // namespace runnel
