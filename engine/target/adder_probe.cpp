#include "engine/target/adder_probe.h"

#include <algorithm>
#include <chrono>

namespace runnel {

#ifdef __x86_64__
namespace {

// Twelve multiply-adds, each on a register of its own. The additions depend on nothing.
#define RUNNEL_TWELVE(beside)                        \
  ".irp sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11\n" \
  "vfmadd231ps %%ymm14, %%ymm15, %%ymm\\sum\n" beside ".endr\n"
#define RUNNEL_LOOP(body)                                                                              \
  asm volatile("vzeroall\n.p2align 6\n1:\n" body "dec %0\njnz 1b\nvzeroupper"                          \
               : "+r"(turns)                                                                           \
               :                                                                                       \
               : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
                 "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

std::chrono::nanoseconds time_loop(bool with_additions) {
  int turns = 2000;  // NOLINT(misc-const-correctness): the loop counts it down.
  const auto start = std::chrono::steady_clock::now();
  if (with_additions) {  // NOLINT(bugprone-branch-clone)
    RUNNEL_LOOP(RUNNEL_TWELVE("vaddps %%ymm14, %%ymm15, %%ymm13\n"));
  } else {
    RUNNEL_LOOP(RUNNEL_TWELVE(""));
  }
  return std::chrono::steady_clock::now() - start;
}

#undef RUNNEL_LOOP
#undef RUNNEL_TWELVE

}  // namespace

// The additions cost nothing on two pipes of their own, and a third more if just one pipe is free for them.
// The samples are short, so that some of them meet no other program.
bool probe_adders() {
  constexpr int kSamples = 100;
  constexpr double kLongestRatio = 1.25;
  if (!__builtin_cpu_supports("fma")) return false;
  auto alone = std::chrono::nanoseconds::max(), together = alone;
  for (int sample = 0; sample < kSamples; ++sample) {
    alone = std::min(alone, time_loop(false));
    together = std::min(together, time_loop(true));
  }
  return together < kLongestRatio * alone;
}
#else
bool probe_adders() { return false; }
#endif

}  // namespace runnel
