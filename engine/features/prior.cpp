#include "engine/features/device_model.h"

namespace runnel {

Formula overlapped(const Formula& a, const Formula& b) {
  constexpr double kInterference = 0.2;
  if (a.is(0) || b.is(0)) return a + b;
  return max(a, b) * (1 - kInterference) + (a + b) * kInterference;
}

Formula apply_prior(NestProfile& profile, const Target& target, const DeviceModel& model) {
  Formula total = static_cast<double>(profile.regions) * model.launch_cycles;
  std::vector<Cycles> parts;
  for (const StatementProfile& statement : profile.statements) {
    total += parts.emplace_back(model.cycles(statement, target)).total;
  }
  for (size_t s = 0; s < parts.size(); ++s) {
    profile.statements[s].time_share = parts[s].total / total;
    profile.statements[s].core_share = parts[s].core / total;
    profile.statements[s].refill_share = parts[s].refill / total;
  }
  return total / (target.clock_ghz * 1e6);
}

}  // namespace runnel
