#include "tests/support/cuda_on_host.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <ucontext.h>

#include <algorithm>

#include "engine/support/error.h"
#include "engine/support/process.h"
#include "engine/target/target.h"
#include "tests/support/warp_emulator.h"

namespace runnel::testing {
namespace {

/// What the compiled source sees of the running thread. `kShim` declares the same layout.
struct ThreadState {
  unsigned thread;
  unsigned block;
  void (*wait)(WarpRequest);  ///< For the warp, or without an instruction for the block.
};

// An asynchronous copy first spoils its destination and lands only when its thread waits, which are the
// two extremes that a GPU allows.
constexpr std::string_view kShim = R"(
struct Coordinate { unsigned x; };
struct WarpRequest { const char* instruction; void* result; const void *a, *b; };
struct ThreadState { Coordinate thread, block; void (*wait)(WarpRequest); };
extern "C" { ThreadState thread_state; }
#define threadIdx thread_state.thread
#define blockIdx thread_state.block
#define __syncthreads() thread_state.wait({})
#define load_matrices(to, row, order) thread_state.wait({"ldmatrix" order, to, row})
#define mma_sync(c, a, b, form, kind) thread_state.wait({form, c, a, b})
#define __global__
#define __device__
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(threads)
extern "C" float expf(float), sqrtf(float), fabsf(float), floorf(float), logf(float), sinf(float), cosf(float);
extern "C" float tanhf(float), erff(float), powf(float, float), fmodf(float, float);
extern "C" float erfcf(float), expm1f(float), log1pf(float), rintf(float);
struct Pointer {
  operator long long() const { return (long long)address; } void* address; template <class T> operator T*() const { return (T*)address; } };
static unsigned __float_as_uint(float value) { unsigned bits; __builtin_memcpy(&bits, &value, 4); return bits; }
#ifdef __aarch64__
#define _Float16 __fp16
#endif
static float from_float16(unsigned short bits) { _Float16 half; __builtin_memcpy(&half, &bits, 2); return half; }
static unsigned short to_float16(float value) { _Float16 half = value; unsigned short bits; __builtin_memcpy(&bits, &half, 2); return bits; }
static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a < b ? b : a; }
static float __uint_as_float(unsigned bits) { float value; __builtin_memcpy(&value, &bits, 4); return value; }

template <class T> static T __shfl_xor_sync(unsigned, T value, int distance) {
  T own[8]{value}, other[8];
  thread_state.wait({"shfl", other, own, &distance});
  return other[0];
}
struct Copy { void* to; char value[16]; int bytes, group, earlier; };
static Copy copies[1 << 18];
static int copy_count, last_copy[1024], groups[1024];
template <int N> static void start_copy(void* to, const void* from, bool real) {
  if (((unsigned long)to | (unsigned long)from) % N != 0) __builtin_trap();
  copy_count = copy_count % ((1 << 18) - 1) + 1;
  copies[copy_count] = {to, {}, N, groups[threadIdx.x], last_copy[threadIdx.x]};
  last_copy[threadIdx.x] = copy_count;
  if (real) __builtin_memcpy(copies[copy_count].value, from, N);
  __builtin_memset(to, 0xff, N);
}
static void end_copies() { ++groups[threadIdx.x]; }
template <int N> static void finish_copies() {
  int* at = &last_copy[threadIdx.x];
  while (*at != 0 && copies[*at].group >= groups[threadIdx.x] - N) at = &copies[*at].earlier;
  for (; *at != 0; *at = copies[*at].earlier) __builtin_memcpy(copies[*at].to, copies[*at].value, copies[*at].bytes);
}
)";

using Entry = void(void* const* parameters);

std::string entry_name(size_t program, const std::string& kernel) {
  return fmt::format("enter_{}_{}", program, kernel);
}

/// Kernels have C linkage, so a macro gives each program's a name of its own.
std::string wrapped(size_t number, std::string source) {
  // Dynamic shared memory is declared extern, with its size in a comment, and then needs a definition.
  for (size_t at = 0; (at = source.find("extern __shared__")) != std::string::npos;) {
    const size_t floats = std::stoul(source.substr(source.find("//", at) + 2, 16));
    source.replace(at, source.find(';', at) - at,
                   fmt::format("__shared__ __align__(16) float shared[{}]", floats));
  }
  std::string before;
  std::string after;
  for (const auto& [kernel, parameters] : kernels_in(source)) {
    std::vector<std::string> arguments(parameters);
    for (size_t p = 0; p < arguments.size(); ++p) arguments[p] = fmt::format("Pointer{{p[{}]}}", p);
    before += fmt::format("#define {0} {0}_{1}\n", kernel, number);
    after += fmt::format("extern \"C\" void {0}(void* const* p) {{ {1}({2}); }}\n#undef {1}\n",
                         entry_name(number, kernel), kernel, fmt::join(arguments, ", "));
  }
  return fmt::format("namespace program{} {{\n{}{}{}}}\n", number, before, source, after);
}

class FiberBlock {
 public:
  FiberBlock(ThreadState& state, Entry* entry, void* const* parameters, int threads)
      : state_(state),
        entry_(entry),
        parameters_(parameters),
        fibers_(static_cast<size_t>(threads)),
        requests_(fibers_.size()) {
    state.wait = [](WarpRequest request) {
      running->requests_[running->state_.thread] = request;
      swapcontext(&running->fibers_[running->state_.thread].context, &running->scheduler_);
    };
    for (Fiber& fiber : fibers_) capture(fiber.context);
  }

  void run(unsigned block, ThreadOrder order) {
    running = this;
    state_.block = block;
    finished_ = 0;
    for (Fiber& fiber : fibers_) {
      fiber.context.uc_stack = {fiber.stack->data(), 0, fiber.stack->size()};
      fiber.context.uc_link = &scheduler_;
      makecontext(&fiber.context, start, 0);
    }
    while (finished_ == 0) {
      const size_t warps = (fibers_.size() + kWarpSize - 1) / kWarpSize;
      for (size_t turn = 0; turn < warps; ++turn)
        run_warp(order == ThreadOrder::Forward ? turn : warps - 1 - turn, order);
    }
    running = nullptr;
    ensure(finished_ == fibers_.size(), "some threads ended while others wait at a barrier");
  }

 private:
  using Stack = std::array<char, size_t{32} * 1024>;
  struct Fiber {
    ucontext_t context{};
    std::unique_ptr<Stack> stack = std::make_unique_for_overwrite<Stack>();
  };

  /// Until its threads end, or wait for the block.
  void run_warp(size_t warp, ThreadOrder order) {
    const size_t first = warp * kWarpSize, count = std::min<size_t>(kWarpSize, fibers_.size() - first);
    for (const std::span own = std::span(requests_).subspan(first, count);; run_on_warp(own)) {
      std::ranges::fill(own, WarpRequest{});
      for (size_t turn = 0; turn < count; ++turn) {
        state_.thread =
            static_cast<unsigned>(first + (order == ThreadOrder::Forward ? turn : count - 1 - turn));
        swapcontext(&scheduler_, &fibers_[state_.thread].context);
      }
      if (std::ranges::count(own, nullptr, &WarpRequest::instruction) == std::ssize(own)) return;
    }
  }

  /// Out of line, since compilers take getcontext for a function that returns twice.
  [[gnu::noinline]] static void capture(ucontext_t& context) { getcontext(&context); }

  static void start() {
    running->entry_(running->parameters_);
    ++running->finished_;
  }

  static inline FiberBlock* running = nullptr;
  ThreadState& state_;
  Entry* entry_;
  void* const* parameters_;
  std::vector<Fiber> fibers_;
  std::vector<WarpRequest> requests_;
  ucontext_t scheduler_{};
  size_t finished_ = 0;
};

}  // namespace

bool under_address_sanitizer() { return dlsym(RTLD_DEFAULT, "__asan_init") != nullptr; }

std::map<std::string, size_t> kernels_in(const std::string& source) {
  std::map<std::string, size_t> kernels;
  for (size_t at = 0; (at = source.find("__launch_bounds__(", at)) != std::string::npos;) {
    at = source.find('\n', at) + 1;
    const std::string head = source.substr(at, source.find('\n', at) - at);
    kernels[head.substr(0, head.find('('))] = static_cast<size_t>(std::ranges::count(head, ',') + 1);
  }
  return kernels;
}

// An exported library's client may get here too. It has no janitor beside it, which `run_tool` would start.
CudaOnHost::CudaOnHost(const std::vector<std::string>& sources) {
  std::string text(kShim);
  for (size_t number = 0; number < sources.size(); ++number) text += wrapped(number, sources[number]);
  const MemoryFile source(text);
  const MemoryFile log;
  const pid_t compiler =
      spawn({RUNNEL_HOST_COMPILER, "-x", "c++", "-O0", "-fsanitize=alignment",
             "-fsanitize-undefined-trap-on-error", under_address_sanitizer() ? "-fsanitize=address" : "-pipe",
             "-shared", "-fPIC", "-o", file_.path(), source.path()},
            log.descriptor(), log.descriptor());
  if (reap(compiler) != 0)
    throw SystemError("the host's compiler refuses the source: " + read_file(log.path()));
  void* library = dlopen(file_.path().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw SystemError(dlerror());
  library_.reset(library, dlclose);
}

void CudaOnHost::run(size_t program, const std::vector<Launch>& launches, std::span<void* const> parameters,
                     ThreadOrder order) const {
  auto* state = static_cast<ThreadState*>(dlsym(library_.get(), "thread_state"));
  for (const Launch& launch : launches) {
    auto* entry = reinterpret_cast<Entry*>(dlsym(library_.get(), entry_name(program, launch.symbol).c_str()));
    FiberBlock block(*state, entry, parameters.data(), launch.threads);
    for (int64_t turn = 0; turn < launch.items; ++turn) {
      block.run(
          static_cast<unsigned>(order == ThreadOrder::Forward ? turn : launch.items.largest() - 1 - turn),
          order);
    }
  }
}

}  // namespace runnel::testing
