#include "engine/target/adder_probe.h"

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace runnel {

#ifdef __x86_64__
namespace {

// Twelve multiply-adds, each on a register of its own, and beside each another instruction that depends on
// nothing.
// clang-format off
#define RUNNEL_LOOP(width, other)                                                                      \
  asm volatile("vzeroall\n.p2align 6\n1:\n"                                                            \
               ".irp sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11\n"                                      \
               "vfmadd231ps %%" width "14, %%" width "15, %%" width "\\sum\n"                          \
               other " %%" width "14, %%" width "15, %%" width "13\n"                                  \
               ".endr\n"                                                                               \
               "dec %0\njnz 1b\nvzeroupper"                                                            \
               : "+r"(turns)                                                                           \
               :                                                                                       \
               : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
                 "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")
// clang-format on

enum class Beside : uint8_t { Additions, Multiplications };

std::chrono::nanoseconds time_loop(Beside other) {
  const bool is_wide = __builtin_cpu_supports("avx512f");
  int turns = 2000;  // NOLINT(misc-const-correctness): the loop counts it down.
  const auto start = std::chrono::steady_clock::now();
  if (is_wide && other == Beside::Additions) {  // NOLINT(bugprone-branch-clone)
    RUNNEL_LOOP("zmm", "vaddps");
  } else if (is_wide) {
    RUNNEL_LOOP("zmm", "vmulps");
  } else if (other == Beside::Additions) {
    RUNNEL_LOOP("ymm", "vaddps");
  } else {
    RUNNEL_LOOP("ymm", "vmulps");
  }
  return std::chrono::steady_clock::now() - start;
}

#undef RUNNEL_LOOP

}  // namespace

// With pipes of their own, the additions make the loop take half as long as the multiplications do, or two
// thirds while a sibling thread has half of the core's decoder. Without, both take the same time. The samples
// are short, so that some of them meet no interrupt.
bool probe_adders() {
  constexpr int kSamples = 50;
  constexpr double kLongestRatio = 0.83;
  if (!__builtin_cpu_supports("fma")) return false;
  auto adding = std::chrono::nanoseconds::max(), multiplying = adding;
  for (int sample = 0; sample < kSamples; ++sample) {
    adding = std::min(adding, time_loop(Beside::Additions));
    multiplying = std::min(multiplying, time_loop(Beside::Multiplications));
  }
  return adding < kLongestRatio * multiplying;
}
#else
bool probe_adders() { return false; }
#endif

}  // namespace runnel
