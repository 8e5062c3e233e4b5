#pragma once

#include "sessions/model_plan.h"

namespace runnel {

struct LibraryParts {
  const Graph& graph;
  const ModelPlan& plan;
  std::span<const LoopNest> nests;  ///< One for each task.
  const Target& target;
  std::string name;
  std::string weights_header;
  std::string_view cubin;
  std::string_view ptx;  ///< With its final zero.
};

/// The C tables that resources/library/model.c runs. Names from the model appear only as string literals.
std::string plan_source(const LibraryParts& parts);

}  // namespace runnel
