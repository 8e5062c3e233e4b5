#include "engine/support/front_end.h"

#include <atomic>
#include <utility>

namespace runnel {
namespace {

std::atomic<FrontEnd> chosen_front_end = FrontEnd::CommandLine;

}  // namespace

void speak_for(FrontEnd front_end) { chosen_front_end = front_end; }

std::string worded(Wordings wordings) {
  return std::move(chosen_front_end == FrontEnd::Window ? wordings.window : wordings.command_line);
}

}  // namespace runnel
