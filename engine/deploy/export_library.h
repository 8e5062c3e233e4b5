#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

#include "engine/deploy/model_plan.h"

namespace runnel {

/// Writes a model to `folder` as libraries that need nothing of Runnel; docs/deployment.md lists the files.
/// `name` prefixes the files and the C names. The folder must be new, empty or an earlier export, loses
/// nothing but that export's own files, and is changed only once everything is built. Needs the system's `cc`
/// and `ar`.
void export_library(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                    const Target& target, const std::string& name, const std::filesystem::path& folder);

/// What the library in `folder` needs of a machine, in a sentence.
std::string needs_text(const std::filesystem::path& folder);

/// What export.json says of a model: its device, its tensors, its sizes and its kernels.
nlohmann::ordered_json manifest_of(const Partition& partition, const ModelPlan& plan,
                                   const std::vector<AppliedSchedule>& schedules, const Target& target);

/// A sentence for the user if the library's weights are made up, and otherwise empty.
std::string seeded_weights_warning(const Graph& graph);

/// The counts of tuned and default kernels, and for each task which it is and why.
nlohmann::ordered_json schedules_json(const std::vector<Task>& tasks,
                                      const std::vector<AppliedSchedule>& schedules);

/// Those counts in a sentence.
std::string kernel_counts_text(const nlohmann::ordered_json& schedules);

/// The narrowest `numbers`, and if a tolerance holds, that and its `held_out_error`.
nlohmann::ordered_json accuracy_json(const Graph& graph);

}  // namespace runnel
