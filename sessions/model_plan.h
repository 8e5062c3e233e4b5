#pragma once

#include <array>

#include "engine/runtime/kernel_image.h"
#include "sessions/apply.h"

namespace runnel {

/// Where everything of a model lies in a device's memory, and what is started with what. Running a model
/// and exporting it both follow this plan.
struct ModelPlan {
  /// The arena holds the values that change, then one workspace that all kernels share. The staging space
  /// holds a call's constants until they are packed, and is then freed.
  enum Space : uint8_t { kArena, kWeights, kStaging, kSpaces };

  /// In floats.
  struct Region {
    Space space;
    int64_t offset;
    int64_t elements;
  };
  struct Upload {
    Constant constant;
    Region region;
  };
  /// To set it up, its constants are uploaded and then its kernel is prepared.
  struct Call {
    size_t task;
    std::vector<Region> parameters;
    std::vector<Upload> uploads;
  };

  std::array<int64_t, kSpaces> elements{};
  std::vector<Call> calls;
  std::vector<Upload> result_uploads;  ///< The outputs that are constants.
  /// In the graph's order.
  std::vector<Region> inputs, outputs, checks;
};

/// `schedules` has one entry for each task.
ModelPlan plan_model(const Partition& partition, const std::vector<AppliedSchedule>& schedules);

}  // namespace runnel
