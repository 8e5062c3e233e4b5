// runnel-fuzz --parser=NAME [libFuzzer's arguments]

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "tests/fuzz/parsers.h"

namespace {
runnel::testing::Parser chosen = nullptr;
}

// libFuzzer leaves flags with two dashes alone.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (const char* argument : std::span(*arguments, static_cast<size_t>(*count))) {
    for (const auto& [name, parser] : runnel::testing::parsers()) {
      if (argument == "--parser=" + name) chosen = parser;
    }
  }
  if (chosen != nullptr) return 0;
  std::fputs("--parser= must name a folder of tests/fuzz/inputs\n", stderr);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t count) {
  chosen({reinterpret_cast<const char*>(bytes), count});
  return 0;
}
