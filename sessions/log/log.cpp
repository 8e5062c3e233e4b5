#include "sessions/log/log.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "engine/support/error.h"
#include "engine/support/front_end.h"
#include "engine/support/text.h"
#include "sessions/log/log_text.h"

namespace runnel {
namespace fs = std::filesystem;
namespace {

/// Unlike `flock`'s, such a lock can be asked about without taking it.
struct flock writers_lock() {
  struct flock lock{};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  return lock;
}

/// Up to the end of the first line that is not blank, or further if lines end in CR alone.
std::string start_of(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return {};
  open_to_read(path);
  std::ifstream file(path, std::ios::binary);
  std::string start;
  for (std::string line; trimmed(line).empty() && std::getline(file, line);)
    start += line + (file.eof() ? "" : "\n");
  return start;
}

void check_is_session(const fs::path& session) {
  if (is_session(session)) return;
  std::error_code error;
  const std::string starter =
      worded({.command_line = "`runnel tune`", .window = "a new session in that folder"});
  throw InputError(fmt::format("'{}' is not a session: {}", session.string(),
                               fs::is_regular_file(log_path(session), error)
                                   ? "its log ends before the first trial, and " + starter + " starts it anew"
                                   : "it has no log.jsonl"));
}

std::string read_log(const fs::path& session) {
  check_is_session(session);
  std::string content = read_file(log_path(session));
  content.resize(intact_part(content).size());
  return content;
}

[[noreturn]] void cannot_open(const std::string& what, int code) {
  const std::string message = what + ": " + std::generic_category().message(code);
  if (code == ENOSPC || code == EDQUOT) throw SystemError(message);
  throw InputError(message);
}

}  // namespace

fs::path log_path(const fs::path& session) { return session / "log.jsonl"; }

bool is_session(const fs::path& folder) {
  try {
    return !ends_in_header(start_of(log_path(folder)));
  } catch (const InputError&) {
    return true;  // Reading it will name the reason.
  }
}

SessionState read_session(const fs::path& session, std::string* kept_lines) {
  const OnLine keep = [&](std::string_view text, const Record*) { kept_lines->append(text).push_back('\n'); };
  return parse_log(read_log(session), log_path(session), kept_lines != nullptr ? keep : nullptr);
}

SessionHeader read_header(const fs::path& session) {
  check_is_session(session);
  return parse_log(start_of(log_path(session)), log_path(session)).header();
}

bool is_being_tuned(const fs::path& session) {
  const Descriptor file(open(log_path(session).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct flock lock = writers_lock();
  return file.valid() && fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

LogFollower::LogFollower(const fs::path& session) {
  const std::string content = read_log(session);
  state_ = parse_log(content, log_path(session));
  file_.open(log_path(session), std::ios::binary);
  pass(content);
}

void LogFollower::pass(std::string_view content) {
  offset_ += std::ssize(content);
  line_ += count_line_ends(content);
}

std::vector<Record> LogFollower::read_on() {
  file_.seekg(offset_);
  std::string content(std::istreambuf_iterator<char>(file_), {});
  content.resize(content.rfind('\n') + 1);
  std::vector<Record> records;
  const size_t known_damage = state_.damage().size();
  parse_more(content, line_, state_, [&](std::string_view, const Record* record) {
    if (record != nullptr) records.push_back(*record);
  });
  for (const std::string& fault : std::span(state_.damage()).subspan(known_damage)) {
    records.emplace_back(Notice{state_.elapsed_s(), "skipped " + fault});
  }
  pass(content);
  return records;
}

LogWriter::LogWriter(const fs::path& session, const SessionHeader& header) : path_(log_path(session)) {
  std::error_code error;
  fs::create_directories(session, error);
  if (error)
    cannot_open(fmt::format("cannot create the session folder '{}'", session.string()), error.value());
  file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0666));
  if (const int code = errno; !file_.valid())
    cannot_open(fmt::format("cannot write '{}'", path_.string()), code);
  struct flock lock = writers_lock();
  if (fcntl(file_.get(), F_OFD_SETLK, &lock) != 0 && (errno == EAGAIN || errno == EACCES)) {
    throw InputError(fmt::format("another process is tuning the session '{}'", session.string()));
  }
  const std::string content = read_file(path_);
  const std::string_view intact = ends_in_header(content) ? std::string_view() : intact_part(content);
  state_ = intact.empty() ? SessionState(header) : parse_log(intact, path_);
  size_ = std::ssize(intact);
  if (intact.size() < content.size() && ftruncate(file_.get(), size_) != 0) {
    throw_errno(fmt::format("cannot repair '{}'", path_.string()));
  }
  if (intact.empty()) {
    write(to_line(header) + "\n");
    sync_path(session);
    sync_path(session / "..");
  } else if (!intact.ends_with('\n')) {
    write("\n");
  }
}

fs::path LogWriter::folder() const {
  return fs::read_symlink(fmt::format("/proc/self/fd/{}", file_.get())).parent_path();
}

void LogWriter::append(const Record& record) {
  write(to_line(record) + "\n");
  state_.apply(record);
}

void LogWriter::write(const std::string& text) {
  ensure(file_.valid(), "a log is written after a failure");
  const bool written = write_fully(file_.get(), text);
  if (written && sync_data(file_.get())) {
    size_ += std::ssize(text);
    return;
  }
  const std::string reason = std::generic_category().message(errno);
  // If this fails too, the next writer drops the torn line.
  if (!written) std::ignore = ftruncate(file_.get(), size_);
  file_ = Descriptor();
  throw SystemError(
      fmt::format("cannot write '{}': {}. Every earlier trial is saved, and the session resumes once "
                  "there is room",
                  path_.string(), reason));
}

}  // namespace runnel
