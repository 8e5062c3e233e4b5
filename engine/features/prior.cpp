#include "engine/features/device_model.h"
#include "engine/features/naming.h"

namespace runnel {

Formula apply_prior(NestProfile& profile, const Target& target, const DeviceModel& model) {
  const Namer name;
  Formula total = name.cycles("launch time", name.count("launches", profile.regions) * model.launch_cycles);
  const std::vector<Cycles> parts = model.cycles(profile, target);
  Formula least = 0;
  for (const Cycles& part : parts) {
    total += part.total;
    least += part.least;
  }
  const Formula whole = name.cycles("whole time", total);
  profile.least_share = least / whole;
  for (size_t s = 0; s < parts.size(); ++s) {
    StatementProfile& statement = profile.statements[s];
    const Namer own(statement.label);
    statement.time_share = own.share("share of the time", parts[s].total / whole);
    statement.core_share = own.share("core's share of the time", parts[s].core / whole);
    statement.refill_share = own.share("refills' share of the time", parts[s].refill / whole);
  }
  return name(Unit::Milliseconds, "prior", total / name.count("cycles per ms", target.clock_ghz * 1e6));
}

}  // namespace runnel
