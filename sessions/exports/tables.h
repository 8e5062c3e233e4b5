#pragma once

#include <filesystem>

#include "sessions/log/state.h"

/// A session's trials in the formats of other tools; docs/formats.md describes them. Each function throws
/// `InputError` rather than overwrite anything but an earlier export of its format.
namespace runnel {

/// Copies the log's complete lines, and gives what they hold.
SessionState export_jsonl(const std::filesystem::path& session, const std::filesystem::path& destination);

/// One row for each trial, of all tasks or of the named one. `state` is what `session` holds.
void export_csv(const std::filesystem::path& session, const SessionState& state,
                const std::filesystem::path& destination, const std::string& task = {});

/// T4 has one document for a task. For one task `destination` is that file, and for several a folder of them.
/// Returns the files.
std::vector<std::filesystem::path> export_t4(const std::filesystem::path& session, const SessionState& state,
                                             const std::filesystem::path& destination,
                                             const std::string& task = {});

/// One page of HTML that needs no other file: the curves, the tasks, and each task's advice and best nest.
void export_html(const std::filesystem::path& session, const SessionState& state,
                 const std::filesystem::path& destination, const std::string& task = {});

/// With a quote before it if a spreadsheet would take it for a formula.
std::string inert_text(std::string text);

/// What each of these asks before it writes a file: `check_replaceable`, and that it is not the session's
/// log.
void check_export_file(const std::filesystem::path& session, const std::filesystem::path& destination,
                       std::string_view kind, std::initializer_list<std::string_view> starts);

}  // namespace runnel
