#pragma once

#include "engine/backend/backend.h"
#include "engine/deploy/model_plan.h"

namespace runnel {

/// What ties a weights file to its library.
struct WeightsSeal {
  std::string header;               ///< Its first line.
  std::vector<uint64_t> checksums;  ///< Of each constant.
};

struct LibraryParts {
  const Graph& graph;
  const ModelPlan& plan;
  std::span<const LoopNest> nests;  ///< As from `nests_of`.
  const Target& target;
  const LibraryCode& code;
  std::string name;
  WeightsSeal weights;
};

/// The C tables that library/model.c runs. Names from the model appear only as string literals.
std::string plan_source(const LibraryParts& parts);

}  // namespace runnel
