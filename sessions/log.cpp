#include "sessions/log.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "engine/support/error.h"

namespace runnel {
namespace fs = std::filesystem;
namespace {

/// `content` without a last line that a crash cut short. One that only lacks its newline is whole.
std::string_view intact_part(std::string_view content) {
  const size_t last_start = content.rfind('\n') + 1;
  return last_start == 0 || nlohmann::json::accept(content.substr(last_start))
             ? content
             : content.substr(0, last_start);
}

SessionState parse_log(std::string_view content, const fs::path& path) {
  std::optional<SessionState> state;
  for (size_t number = 1; !content.empty(); ++number) {
    const std::string_view line = content.substr(0, content.find('\n'));
    content.remove_prefix(std::min(line.size() + 1, content.size()));
    if (line.find_first_not_of(" \t\r\xEF\xBB\xBF") == std::string_view::npos) continue;
    try {
      if (!state) {
        state.emplace(parse_header(line));
      } else if (const std::optional<Record> record = parse_record(line)) {
        state->apply(*record);
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("cannot read line {} of '{}': {}", number, path.string(), error.what()));
    }
  }
  if (!state) throw InputError(fmt::format("'{}' is empty", path.string()));
  return std::move(*state);
}

std::string read_log(const fs::path& session) {
  if (!is_session(session)) {
    throw InputError(
        fmt::format("'{}' is not a session: it has no log.jsonl with content", session.string()));
  }
  return std::string(intact_part(read_file(log_path(session))));
}

}  // namespace

fs::path log_path(const fs::path& session) { return session / "log.jsonl"; }

bool is_session(const fs::path& folder) {
  std::error_code error;
  return fs::file_size(log_path(folder), error) > 0 && !error;
}

SessionState read_session(const fs::path& session) { return parse_log(read_log(session), log_path(session)); }

SessionHeader read_header(const fs::path& session) {
  const std::string content = read_log(session);
  return parse_log(std::string_view(content).substr(0, content.find('\n', content.find('{'))),
                   log_path(session))
      .header();
}

std::string read_whole_lines(const fs::path& session) {
  std::string content = read_log(session);
  parse_log(content, log_path(session));
  return content;
}

LogWriter::LogWriter(const fs::path& session, const SessionHeader& header) : path_(log_path(session)) {
  std::error_code error;
  fs::create_directories(session, error);
  if (error) {
    throw InputError(
        fmt::format("cannot create the session folder '{}': {}", session.string(), error.message()));
  }
  file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file_.valid()) {
    throw InputError(
        fmt::format("cannot write '{}': {}", path_.string(), std::generic_category().message(errno)));
  }
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw InputError(fmt::format("another process is tuning the session '{}'", session.string()));
  }
  const std::string content = read_file(path_);
  if (content.empty()) {
    write(to_line(header) + "\n");
    state_ = SessionState(header);
    return;
  }
  const std::string_view intact = intact_part(content);
  state_ = parse_log(intact, path_);
  if (ftruncate(file_.get(), std::ssize(intact)) != 0) {
    throw_errno(fmt::format("cannot repair '{}'", path_.string()));
  }
  if (!intact.ends_with('\n')) write("\n");
}

void LogWriter::append(const Record& record) {
  write(to_line(record) + "\n");
  state_.apply(record);
}

void LogWriter::write(const std::string& text) {
  if (!write_fully(file_.get(), text)) throw_errno(fmt::format("cannot write '{}'", path_.string()));
}

}  // namespace runnel
