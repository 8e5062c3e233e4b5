#pragma once

#include <fstream>

#include "engine/support/files.h"
#include "sessions/log/state.h"

namespace runnel {

std::filesystem::path log_path(const std::filesystem::path& session);
/// Whether it has a log with a whole first line.
bool is_session(const std::filesystem::path& folder);

/// Reads a session, even while another process tunes it. A last line that was cut short is left out.
/// So is a damaged one, which the state notes. Throws `InputError` if the first line is unreadable.
/// `kept_lines` gets the text of all the others.
SessionState read_session(const std::filesystem::path& session, std::string* kept_lines = nullptr);

/// Parses only the first line, and so knows of no renewal.
SessionHeader read_header(const std::filesystem::path& session);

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

  std::ifstream file_;  ///< Stays open, since the folder may be moved.
  SessionState state_;
  std::streamoff offset_ = 0;
  size_t line_ = 1;
};

/// The one writer of a session. A record is on the disk before `append` returns. If that fails, it throws
/// `SystemError`, and the writer is of no further use.
class LogWriter {
 public:
  /// Opens the session, or starts it with `header` if the folder has none.
  /// Throws `InputError` if another writer has it.
  LogWriter(const std::filesystem::path& session, const SessionHeader& header);

  const SessionState& state() const { return state_; }
  void append(const Record& record);
  /// Where the session is now; it may have been moved.
  std::filesystem::path folder() const;

 private:
  void write(const std::string& text);

  std::filesystem::path path_;
  Descriptor file_;
  off_t size_ = 0;  ///< Of the whole lines.
  SessionState state_;
};

}  // namespace runnel
