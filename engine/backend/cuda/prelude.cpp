#include <array>
#include <ranges>

#include "engine/backend/cuda/expression.h"

namespace runnel::cuda_codegen {
namespace {

struct Helper {
  std::string_view use;
  std::string_view definition;
};

/// Each may use those before it.
constexpr std::array kHelpers{

    Helper{"over(", R"(
static __device__ inline int over(unsigned a, unsigned b) { return a / b; })"},
    Helper{"modulo(", R"(
static __device__ inline int modulo(unsigned a, unsigned b) { return a % b; })"},
    // NVRTC 13.0 narrows a division of small numbers to 8 bits, and may then move a constant out of that
    // arithmetic as if it could not wrap. So it is not shown one by a constant.
    Helper{"over<", R"(
// The quotient of any number from 0 to 2^31 - 1, by a multiplication. B is at most 2^Bits.
template <unsigned B, int Bits> static __device__ inline int over(unsigned a) {
  return a * ((1ull << (31 + Bits)) / B + 1) >> (31 + Bits);
})"},
    Helper{"modulo<", R"(
template <int B, int Bits> static __device__ inline int modulo(int a) { return a - over<B, Bits>(a) * B; })"},
    Helper{"floor_div(", R"(
static __device__ inline int floor_div(int a, int b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); })"},
    Helper{"ceil_div(", R"(
static __device__ inline int ceil_div(int a, int b) { return -floor_div(-a, b); })"},
    Helper{"floor_mod(", R"(
static __device__ inline int floor_mod(int a, int b) { return a - b * floor_div(a, b); })"},
    Helper{"inside(", R"(
static __device__ inline bool inside(int index, unsigned size) { return (unsigned)index < size; })"},
    Helper{"to_index(", R"(
template <class T> static __device__ inline int to_index(T position) { return position >= 0 && position < T(0x1p31) ? int(position) : -1; })"},
    Helper{"larger(", R"(
template <class T> static __device__ inline T larger(T a, T b) { return a < b ? b : a; })"},
    Helper{"smaller(", R"(
template <class T> static __device__ inline T smaller(T a, T b) { return b < a ? b : a; })"},
    Helper{"to_whole<", R"(
template <class T> static __device__ inline T to_whole(float x, float low, float end) { return x >= low && x < end ? T(x) : T(0); })"},
    Helper{"whole_abs(", R"(
template <class T> static __device__ inline T whole_abs(T a) { return a < 0 ? T(0ull - a) : a; })"},
    Helper{"whole_quotient(", R"(
template <class T> static __device__ inline T whole_quotient(T a, T b) { return b == 0 ? 0 : b < 0 && b == T(-1) ? T(0ull - a) : a / b; })"},
    Helper{"whole_mod(", R"(
template <class T> static __device__ inline T whole_mod(T a, T b) { return b == 0 || (b < 0 && b == T(-1)) ? 0 : a % b; })"},
    Helper{"whole_shift_left(", R"(
template <class T> static __device__ inline T whole_shift_left(T a, T b) { return b < 0 || b >= T(8 * sizeof a) ? 0 : T((0ull + a) << b); })"},
    Helper{"whole_shift_right(", R"(
template <class T> static __device__ inline T whole_shift_right(T a, T b) { return b < 0 || b >= T(8 * sizeof a) ? T(a < 0 ? -1 : 0) : a >> b; })"},
    Helper{"from_bfloat16(", R"(
static __device__ inline float from_bfloat16(unsigned short bits) { return __uint_as_float(unsigned(bits) << 16); })"},
    Helper{"to_bfloat16(", R"(
static __device__ inline unsigned short to_bfloat16(float x) {
  const unsigned bits = __float_as_uint(x);
  return x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
})"},
    // A compiler for no GPU at all must supply these two.
    Helper{"_float16(", R"(
#ifdef __CUDA_ARCH__
static __device__ inline float from_float16(unsigned short bits) { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
static __device__ inline unsigned short to_float16(float x) { unsigned short bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); return bits; }
#endif)"},
    Helper{"peak(", R"(
template <class T> static __device__ inline T peak(T total, T term) { return total < term || term != term ? term : total; })"},
    Helper{"to_tf32(", R"(
static __device__ inline float to_tf32(float x) { return x != x ? x : __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fff); })"},
    // The instruction ignores the 13 low bits, so adding half of their range rounds. A NaN must not carry.
    Helper{"round_fragment(", R"(
static __device__ inline void round_fragment(unsigned* x) {
  for (int i = 0; i < 4; ++i) x[i] = fabsf(__uint_as_float(x[i])) <= 0x1.fffffep127f ? x[i] + 0x1000 : x[i];
})"},
    Helper{"Run<", R"(
template <int Bytes> struct Word { using Type = unsigned; };
template <> struct Word<2> { using Type = unsigned short; };
// Adjacent elements, which one instruction moves.
template <int Bytes> struct alignas(Bytes) Run {
  typename Word<Bytes>::Type words[(Bytes + 3) / 4];
  template <class T> static __device__ Run of(T value) {
    union { Run run; T elements[Bytes / sizeof(T)]; } both;
    for (T& each : both.elements) each = value;
    return both.run;
  }
};)"},
    // A compiler for no GPU at all must supply what stands under __CUDA_ARCH__.
    Helper{"load_matrices(", R"ptx(
#ifdef __CUDA_ARCH__
#define load_matrices(to, row, order) asm volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0, %1, %2, %3}, [%4];" \
    : "=r"((to)[0]), "=r"((to)[1]), "=r"((to)[2]), "=r"((to)[3]) : "r"(unsigned(__cvta_generic_to_shared(row))))
#endif)ptx"},
    Helper{"mma_sync(", R"ptx(
#ifdef __CUDA_ARCH__
#define mma_sync(c, a, b, form, kind) asm("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
    : kind((c)[0]), kind((c)[1]), kind((c)[2]), kind((c)[3]) : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"((b)[0]), "r"((b)[1]))
#endif)ptx"},
    Helper{"unfolded(", R"(
// Without this, NVRTC joins a buffer's offset with each copy's, and spends an instruction on every address.
static __device__ inline int unfolded(int number) { asm("" : "+r"(number)); return number; })"},
    // Before sm_80 the copy is an ordinary one.
    Helper{"start_copy<", R"(
#ifdef __CUDA_ARCH__
// Copies N bytes to shared memory. If !real it reads nothing, and writes zeros. They are there after finish_copies().
template <int N> static __device__ inline void start_copy(void* to, const void* from, bool real) {
#if __CUDA_ARCH__ >= 800
  const unsigned place = __cvta_generic_to_shared(to);
  if (N == 16) {
    asm volatile("{ .reg .pred skip; setp.eq.u32 skip, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, skip; }"
                 :: "r"(place), "l"(from), "r"(unsigned(real)) : "memory");
  } else {
    asm volatile("{ .reg .pred skip; setp.eq.u32 skip, %2, 0; cp.async.ca.shared.global [%0], [%1], %3, skip; }"
                 :: "r"(place), "l"(from), "r"(unsigned(real)), "n"(N) : "memory");
  }
#else
  *(Run<N>*)to = real ? *(const Run<N>*)from : Run<N>{};
#endif
}
#endif)"},
    Helper{"end_copies(", R"(
#ifdef __CUDA_ARCH__
static __device__ inline void end_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}
// Waits for all groups of copies but the last N.
template <int N> static __device__ inline void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" :: "n"(N) : "memory");
#endif
}
#endif)"},
    Helper{"fold_warps<", R"(
// Reduces `value` over the warps that share a row: by shuffles within each warp, then through shared memory.
template <int Warps, bool Max, class T> static __device__ inline T fold_warps(T value, T* exchange) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    const T other = __shfl_xor_sync(0xffffffffu, value, distance);
    value = Max ? peak(value, other) : value + other;
  }
  if (Warps == 1) return value;
  if (threadIdx.x % 32 == 0) exchange[threadIdx.x / 32] = value;
  __syncthreads();
  exchange += threadIdx.x / 32 / Warps * Warps;
  value = exchange[0];
  for (int warp = 1; warp < Warps; ++warp) value = Max ? peak(value, exchange[warp]) : value + exchange[warp];
  __syncthreads();
  return value;
})"},
};

}  // namespace

std::string prelude_for(const std::string& kernels) {
  std::string prelude;
  for (const Helper& helper : std::views::reverse(kHelpers)) {
    if (kernels.find(helper.use) != std::string::npos || prelude.find(helper.use) != std::string::npos) {
      prelude.insert(0, helper.definition);
    }
  }
  return prelude.empty() ? prelude : prelude.substr(1) + "\n";
}

}  // namespace runnel::cuda_codegen
