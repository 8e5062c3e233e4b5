#pragma once

#include "engine/support/files.h"
#include "sessions/state.h"

namespace runnel {

std::filesystem::path log_path(const std::filesystem::path& session);
bool is_session(const std::filesystem::path& folder);

/// Reads a session, even while another process tunes it. A last line that was cut short is left out.
/// Throws `InputError` that names the line and the fault for any other damage.
SessionState read_session(const std::filesystem::path& session);

/// Parses only as far as the header.
SessionHeader read_header(const std::filesystem::path& session);

/// The text of a log that `read_session` accepts, without a last line that was cut short.
std::string read_whole_lines(const std::filesystem::path& session);

/// Whether some writer has the session open.
bool is_being_tuned(const std::filesystem::path& session);

/// Reads a session while another process adds to it. It fails as `read_session` does.
class LogFollower {
 public:
  explicit LogFollower(const std::filesystem::path& session);

  const SessionState& state() const { return state_; }
  /// The records of the lines that were completed since the last look.
  std::vector<Record> read_on();

 private:
  void pass(std::string_view content);

  std::filesystem::path path_;
  SessionState state_;
  std::streamoff offset_ = 0;
  size_t line_ = 1;
};

/// The one writer of a session. A record is in the file before `append` returns.
class LogWriter {
 public:
  /// Opens the session, or starts it with `header` if the folder has none.
  /// Throws `InputError` if another writer has it.
  LogWriter(const std::filesystem::path& session, const SessionHeader& header);

  const SessionState& state() const { return state_; }
  void append(const Record& record);

 private:
  void write(const std::string& text);

  std::filesystem::path path_;
  Descriptor file_;
  SessionState state_;
};

}  // namespace runnel
