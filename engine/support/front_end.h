#pragma once

#include <string>

/// A message that tells the user what to do names flags on the command line, and controls in the window. The
/// words are chosen where the message is made, so no finished text is ever searched or rewritten.
namespace runnel {

enum class FrontEnd : bool { CommandLine, Window };

/// For the whole process. It starts as the command line's.
void speak_for(FrontEnd front_end);

struct Wordings {
  std::string command_line;
  std::string window;
};
/// The one that suits the user of this process.
std::string worded(Wordings wordings);

}  // namespace runnel
