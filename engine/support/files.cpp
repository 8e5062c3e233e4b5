#include "engine/support/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "engine/support/error.h"
#include "engine/support/janitor.h"

namespace runnel {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void refuse(std::string_view verb, const fs::path& path, int code) {
  throw InputError(
      fmt::format("cannot {} '{}': {}", verb, path.string(), std::generic_category().message(code)));
}

/// Devices and pipes, such as /dev/stdout, must be written to rather than replaced.
void write_in_place(const fs::path& path, std::string_view content) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file.valid()) refuse("write", path, errno);
  if (!write_fully(file.get(), content)) throw_errno(fmt::format("cannot write '{}'", path.string()));
}

}  // namespace

Descriptor open_to_read(const fs::path& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts{};
  if (!file.valid() || fstat(file.get(), &facts) != 0) refuse("read", path, errno);
  if (!S_ISREG(facts.st_mode)) {
    throw InputError(fmt::format("cannot read '{}': not a regular file", path.string()));
  }
  return file;
}

std::string read_file(const fs::path& path) {
  const Descriptor file = open_to_read(path);
  struct stat facts{};
  if (fstat(file.get(), &facts) != 0) refuse("read", path, errno);
  std::string content(static_cast<size_t>(facts.st_size), '\0');
  size_t done = 0;
  while (done < content.size()) {
    const ssize_t count = read(file.get(), content.data() + done, content.size() - done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) refuse("read", path, errno);
    if (count == 0) break;
    done += static_cast<size_t>(count);
  }
  content.resize(done);
  return content;
}

void write_file(const fs::path& path, std::string_view content) {
  std::error_code error;
  if (fs::is_directory(path, error) || !path.has_filename()) refuse("write", path, EISDIR);
  if (fs::is_other(path, error)) return write_in_place(path, content);
  const fs::path target = fs::is_symlink(path, error) ? fs::weakly_canonical(path) : path;
  if (target.has_parent_path()) {
    fs::create_directories(target.parent_path(), error);
    if (error) refuse("write", path, error.value());
  }
  const fs::path draft = fmt::format("{}.{}.part", target.string(), getpid());
  const Leftover leftover(draft);
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file.valid() && errno != ENOSPC && errno != EDQUOT) refuse("write", path, errno);
  if (file.valid() && write_fully(file.get(), content) && sync_data(file.get()) &&
      rename(draft.c_str(), target.c_str()) == 0) {
    return sync_path(fs::absolute(target).parent_path());
  }
  const int code = errno;
  fs::remove(draft, error);
  errno = code;
  throw_errno(fmt::format("cannot write '{}'", path.string()));
}

bool write_fully(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return false;
    bytes.remove_prefix(static_cast<size_t>(count));
  }
  return true;
}

// Some file systems cannot sync, and say so with EINVAL.
bool sync_data(int descriptor) { return fdatasync(descriptor) == 0 || errno == EINVAL; }

void sync_path(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.valid() && !sync_data(file.get())) throw_errno(fmt::format("cannot write '{}'", path.string()));
}

fs::path beside_executable(std::string_view name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

Descriptor::Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (valid()) close(number_);
}

MemoryFile::MemoryFile(std::string_view content)
    : descriptor_(memfd_create("runnel", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  if (!descriptor_.valid() || !write_fully(descriptor_.get(), content)) {
    throw_errno("cannot create a memory file");
  }
}

std::string MemoryFile::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), descriptor_.get()); }

}  // namespace runnel
