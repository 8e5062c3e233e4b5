#pragma once

#include <map>

#include "engine/target/target.h"
#include "engine/tensor/computation.h"

/// A log names a sketch, its revision and its knobs. Each change to what those mean is a row of one table, so
/// that a schedule which an earlier release stored can still be understood.
namespace runnel {

/// What a change does to the schedules that were stored before it.
enum class Effect : uint8_t {
  KeepsLoops,    ///< The stored knobs, with `new_knobs`, give the same loops, so their timings still hold.
  ChangesKnobs,  ///< Some knob means something else now. The nearest schedule is used once it is checked.
  Retires,       ///< Nothing of the sketch as it was is left.
};

struct RuleChange {
  std::optional<DeviceKind> kind;  ///< Without one, it is for every kind of device.
  std::string sketches;            ///< It is for those whose names start so.
  Effect effect;
  std::string summary;  ///< For users; it completes "this release ...".
  /// Which computations get another nest. Null stands for all.
  bool (*touches)(const Computation&) = nullptr;
  /// For each knob that it adds, by the end of its name: the value that gives the loops from before.
  std::map<std::string, int64_t> new_knobs{};
};

/// The changes to a sketch, oldest first. Its revision is one more than their number.
std::vector<RuleChange> changes_to(DeviceKind kind, const std::string& sketch);

}  // namespace runnel
