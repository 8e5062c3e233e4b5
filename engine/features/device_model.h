#pragma once

#include "engine/features/footprint.h"
#include "engine/features/profile.h"
#include "engine/schedule/sketch.h"

namespace runnel {

/// A statement's time, and what its instructions and its cache misses would each take alone.
struct Cycles {
  Formula total, core, refill;
  /// For a region's last statement: the region's time at the device's peak rates, if those are known for
  /// sure.
  Formula least{};
};

/// One reason why a statement takes longer than its arithmetic alone.
struct Cause {
  /// Gives a formula's value in the schedule at hand.
  using ValueOf = std::function<double(const Formula&)>;

  const char* name;
  /// Changes a profile as if the cause were gone. What the prior then loses is the cause's share of the time.
  void (*remove)(StatementProfile&, const Target&);
  /// A sentence on how it arises in this statement.
  std::string (*explain)(const StatementProfile&, const Target&, const ValueOf&);
};

/// What the analysis of a nest needs to know of one kind of device. Each back end has one.
struct DeviceModel {
  int line_bytes;
  std::array<int64_t, kCacheLevels> (*cache_bytes)(const Target&);
  /// Completes the profile of an access by the way in which the device moves data.
  void (*profile_access)(const Site&, const Footprint&, const Target&, bool stores, AccessProfile&);
  /// Completes the profile of each site by the way in which the device's threads share the work.
  void (*profile_threads)(const LoopNest&, const std::vector<Site>&, const Target&,
                          std::vector<StatementProfile>&);
  /// What the device, and the time to compile, allow of a statement.
  std::vector<Constraint> (*limits)(const StatementProfile&, const Target&);
  /// The prior: each statement's part of the time, and that of starting a region.
  std::vector<Cycles> (*cycles)(const NestProfile&, const Target&);
  double launch_cycles;
  std::vector<Cause> causes;  ///< They are removed in this order, and what is then left is arithmetic.
};

/// `cold_constants` says that constants come from main memory in every run, as in a large model.
NestProfile analyze(const LoopNest& nest, const Target& target, const DeviceModel& model,
                    bool cold_constants);

/// The part of `analyze` that fills in accesses, traffic and cache shares, given the loop counts.
void profile_memory(const LoopNest& nest, const std::vector<Site>& sites, const Target& target,
                    const DeviceModel& model, bool cold_constants, std::vector<StatementProfile>& profiles);

/// A latency in milliseconds from first principles, as a positive formula of the knobs. It ranks schedules on
/// a device that was never measured, and the networks correct it. Also writes each statement's shares into
/// `profile`.
Formula apply_prior(NestProfile& profile, const Target& target, const DeviceModel& model);

/// Loads and stores are a cause on every device. Each back end lists it among its own.
void remove_accesses(StatementProfile& s, const Target& target);
std::string explain_accesses(const StatementProfile& s, const Target& target, const Cause::ValueOf& value);

/// What keeps more of a GPU kernel's blocks from running on a multiprocessor at once, such as "registers".
std::string occupancy_limiter(const StatementProfile& s, const Target& target, const Cause::ValueOf& value);

}  // namespace runnel
