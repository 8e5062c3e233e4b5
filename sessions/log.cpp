#include "sessions/log.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "engine/support/error.h"
#include "engine/support/parallel.h"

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

struct Line {
  size_t number;
  std::string_view text;
};

/// Blank lines are left out.
std::vector<Line> lines_of(std::string_view content, size_t first_number) {
  std::vector<Line> lines;
  for (size_t number = first_number; !content.empty(); ++number) {
    const std::string_view text = content.substr(0, content.find('\n'));
    content.remove_prefix(std::min(text.size() + 1, content.size()));
    if (text.find_first_not_of(" \t\r\xEF\xBB\xBF") != std::string_view::npos)
      lines.push_back({number, text});
  }
  return lines;
}

template <class Read>
auto at_line(const Line& line, const fs::path& path, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("cannot read line {} of '{}': {}", line.number, path.string(), error.what()));
  }
}

/// Hands on the records in order. A long log is parsed on all cores, a stretch at a time.
void parse_records(std::span<const Line> lines, const fs::path& path,
                   const std::function<void(Record)>& take) {
  constexpr size_t kStretch = 8192;
  constexpr size_t kShare = 256;
  while (!lines.empty()) {
    const std::span stretch = lines.first(std::min(kStretch, lines.size()));
    lines = lines.subspan(stretch.size());
    std::vector<std::optional<Record>> records(stretch.size());
    std::vector<std::exception_ptr> faults(stretch.size());
    for_each_on_all_cores((stretch.size() + kShare - 1) / kShare, [&](size_t share) {
      for (size_t at = share * kShare; at < std::min((share + 1) * kShare, stretch.size()); ++at) {
        try {
          records[at] = parse_record(stretch[at].text);
        } catch (const InputError&) {
          faults[at] = std::current_exception();
        }
      }
    });
    for (size_t at = 0; at < stretch.size(); ++at) {
      at_line(stretch[at], path, [&] {
        if (faults[at]) std::rethrow_exception(faults[at]);
        if (std::optional<Record>& record = records[at]) take(std::move(*record));
      });
    }
  }
}

SessionState parse_log(std::string_view content, const fs::path& path) {
  const std::vector<Line> lines = lines_of(content, 1);
  if (lines.empty()) throw InputError(fmt::format("'{}' is empty", path.string()));
  SessionState state(at_line(lines.front(), path, [&] { return parse_header(lines.front().text); }));
  parse_records(std::span(lines).subspan(1), path, [&](Record record) { state.apply(std::move(record)); });
  return state;
}

/// Unlike `flock`'s, such a lock can be asked about without taking it.
struct flock writers_lock() {
  struct flock lock{};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  return lock;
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

bool is_being_tuned(const fs::path& session) {
  const Descriptor file(open(log_path(session).c_str(), O_RDONLY | O_CLOEXEC));
  struct flock lock = writers_lock();
  return file.valid() && fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

LogFollower::LogFollower(const fs::path& session) : path_(log_path(session)) {
  const std::string content = read_log(session);
  state_ = parse_log(content, path_);
  pass(content);
}

void LogFollower::pass(std::string_view content) {
  offset_ += std::ssize(content);
  line_ += static_cast<size_t>(std::ranges::count(content, '\n'));
}

std::vector<Record> LogFollower::read_on() {
  std::ifstream file(path_, std::ios::binary);
  file.seekg(offset_);
  std::string content(std::istreambuf_iterator<char>(file), {});
  content.resize(content.rfind('\n') + 1);
  std::vector<Record> records;
  parse_records(lines_of(content, line_), path_,
                [&](Record record) { state_.apply(records.emplace_back(std::move(record))); });
  pass(content);
  return records;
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
  struct flock lock = writers_lock();
  if (fcntl(file_.get(), F_OFD_SETLK, &lock) != 0 && (errno == EAGAIN || errno == EACCES)) {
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
