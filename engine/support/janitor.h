#pragma once

#include <sys/types.h>

#include <filesystem>
#include <iosfwd>
#include <string>

namespace runnel {

/// Something that must not outlive this process. No code runs after a SIGKILL, so a small process,
/// `runnel-janitor`, holds the list and works it off once this one is gone. The object's own end only
/// strikes the entry.
class Leftover {
 public:
  explicit Leftover(pid_t process_group);
  /// A file or a whole folder.
  explicit Leftover(const std::filesystem::path& path);
  Leftover(const Leftover&) = delete;
  Leftover& operator=(const Leftover&) = delete;
  ~Leftover();

  /// Starts the janitor now, so that the next entry reaches it at once.
  static void summon_janitor();

 private:
  std::string entry_;
};

/// The janitor's side: keeps the list until `input` ends, then ends the processes and removes the files.
void clean_up_after(std::istream& input);

}  // namespace runnel
