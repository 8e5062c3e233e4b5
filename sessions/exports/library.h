#pragma once

#include <filesystem>

#include "sessions/apply.h"

namespace runnel {

/// Writes a model to `folder` as libraries that need nothing of Runnel; docs/deployment.md lists the files.
/// `name` prefixes the files and the C names. The folder must be new, empty or an earlier export, and is
/// changed only once everything is built. Needs the system's `cc` and `ar`.
void export_library(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                    const Target& target, const std::string& name, const std::filesystem::path& folder);

/// A sentence for the user if the library's weights are made up, and otherwise empty.
std::string seeded_weights_warning(const Graph& graph);

/// The session's workload, with the path at which its file is found now. Throws `InputError` if that is gone.
Workload workload_of(const SessionHeader& header);

}  // namespace runnel
