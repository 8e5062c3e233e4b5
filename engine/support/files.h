#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace runnel {

/// The whole of a regular file. Throws `InputError` with the reason if it cannot be read.
std::string read_file(const std::filesystem::path& path);

/// Replaces `path` in one step, so a failure or a power cut leaves the old content or the new, and no draft.
/// Creates missing folders.
/// Throws `InputError` if the file cannot be created, and `SystemError` if writing fails.
void write_file(const std::filesystem::path& path, std::string_view content);

/// Writes all of `bytes`. Returns false, with `errno` set, if that fails.
bool write_fully(int descriptor, std::string_view bytes);

/// Waits until what was written is on the disk. Returns false, with `errno` set, if that fails.
bool sync_data(int descriptor);
/// The same for a file, or for the names in a folder. Throws `SystemError`.
void sync_path(const std::filesystem::path& path);

/// A program or module that is installed beside the running executable.
std::filesystem::path beside_executable(std::string_view name);

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return number_; }
  bool valid() const { return number_ >= 0; }

 private:
  int number_;
};

/// Throws `InputError` with the reason unless `path` is a regular file that can be read.
Descriptor open_to_read(const std::filesystem::path& path);

/// A file that lives in memory only, so nothing is left behind however the process ends.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content = {});
  /// A path that this process and its children can open while the object lives.
  std::string path() const;
  int descriptor() const { return descriptor_.get(); }

 private:
  Descriptor descriptor_;
};

}  // namespace runnel
