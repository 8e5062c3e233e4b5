#include "engine/codegen/cuda/source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/codegen/cuda/fetch.h"
#include "engine/codegen/cuda/prelude.h"
#include "engine/codegen/layout.h"
#include "engine/support/error.h"
#include "engine/target/target.h"

namespace runnel {
namespace {

using cuda_codegen::buffer_name;
using cuda_codegen::variable_name;

constexpr int64_t kMostUnrolledTurns = 8;
/// A column's turns cost one instruction each, and no register if the copies are asynchronous.
constexpr int64_t kMostUnrolledRows = 32;
/// By columns, some threads may sit idle. That is worth this many times the turns.
constexpr int64_t kMostExtraTurns = 2;

class KernelPrinter {
 public:
  KernelPrinter(const LoopNest& nest, const Region& region, std::string& text)
      : nest_(nest),
        region_(region),
        text_(text),
        expressions_(nest),
        threads_(extent_of(region.body, LoopKind::Thread).integer()) {}

  void print_kernel(const std::string& symbol) {
    std::vector<std::string> parameters;
    for (const Buffer& buffer : parameters_of(nest_)) {
      const bool read_only = buffer.scope == Scope::Input || buffer.scope == Scope::Constant;
      parameters.push_back(
          fmt::format("{}float* __restrict__ {}", read_only ? "const " : "", buffer_name(buffer.name)));
    }
    line(fmt::format("\n// {} blocks of {} threads", extent_of(region_.body, LoopKind::Block).integer(),
                     threads_));
    line(fmt::format("extern \"C\" __global__ void __launch_bounds__({})", threads_));
    open(fmt::format("{}({})", symbol, fmt::join(parameters, ", ")));
    declare_buffers();
    print(region_.body);
    close();
  }

 private:
  void line(const std::string& content) { text_ += std::string(2 * depth_, ' ') + content + "\n"; }

  void open(const std::string& head) {
    line(head + " {");
    ++depth_;
  }

  void close() {
    --depth_;
    line("}");
  }

  void declare_buffers() {
    const ScratchLayout shared = shared_layout(nest_, region_);
    if (shared.elements * int64_t{sizeof(float)} > kMaxStaticSharedBytes) {
      line(fmt::format("extern __shared__ __align__(16) float shared[];  // {} floats", shared.elements));
    } else if (shared.elements > 0) {
      // The compiler may split an array of scalars, and would then align each of them.
      const bool takes_vectors = std::ranges::any_of(
          shared.offsets, [&](const auto& entry) { return nest_.buffer(entry.first).takes_vectors; });
      line(fmt::format("__shared__ {}float shared[{}];", takes_vectors ? "__align__(16) " : "",
                       shared.elements));
    }
    for (const std::string& name : buffers_used(region_.body)) {
      const Buffer& buffer = nest_.buffer(name);
      if (buffer.scope == Scope::Register) {
        line(fmt::format("{} {}[{}];", buffer.holds_doubles ? "double" : "float", buffer_name(name),
                         buffer.size().integer()));
      }
      if (buffer.scope != Scope::Shared) continue;
      line(
          fmt::format("float* {} = {};", buffer_name(name),
                      buffer.size().is(0) ? "nullptr" : fmt::format("shared + {}", shared.offsets.at(name))));
    }
  }

  /// Step `number` of a pipelined loop, on the copies that belong to it.
  void print_phase(const Loop& loop, const Block& body, const std::string& condition,
                   const std::string& number) {
    open(fmt::format("if ({})", condition));
    line(fmt::format("const unsigned phase = {};", number));
    for (const auto& [name, offset] : shared_layout(nest_, region_).offsets) {
      const Buffer& buffer = nest_.buffer(name);
      if (buffer.copies > 1) {
        line(fmt::format("{} = shared + {} + phase % 2 * {};", buffer_name(name), offset,
                         buffer.aligned_size().integer()));
      }
    }
    print_unpacked({loop.kind, loop.counters, body}, "phase");
    close();
  }

  // One barrier is enough: a step fills the copies that the step before it read.
  void print_pipelined(const Loop& loop) {
    const auto barrier = std::ranges::find_if(loop.body, [](const Statement& statement) {
      return std::holds_alternative<Barrier>(statement.node);
    });
    ensure(loop.body.end() - barrier >= 2, "a pipelined loop fetches, waits, computes and waits");
    const int64_t steps = loop.extent().integer();
    line("#pragma unroll 1");
    open(fmt::format("for (int step = -1; step < {}; ++step)", steps));
    fetching_ahead_ = true;
    print_phase(loop, {loop.body.begin(), barrier}, fmt::format("step + 1 < {}", steps), "step + 1");
    fetching_ahead_ = false;
    print_phase(loop, {barrier + 1, loop.body.end() - 1}, "step >= 0", "step");
    line("finish_copies();");
    print(Barrier{});
    close();
  }

  void print(const Block& block) {
    for (const Statement& statement : block) {
      std::visit([&](const auto& node) { print(node); }, statement.node);
    }
  }

  /// The loop's body, skipped where a counter has reached its trips.
  void print_guarded(const Loop& loop) {
    std::vector<std::string> guards;
    for (const Counter& counter : loop.counters) {
      if (counter.trips != counter.extent) {
        guards.push_back(variable_name(counter.var) + " < " + expressions_.index(counter.trips));
      }
    }
    if (guards.empty()) return print(loop.body);
    open(fmt::format("if ({})", fmt::join(guards, " && ")));
    print(loop.body);
    close();
  }

  /// Takes the counters of a fused loop out of one number.
  void unpack(std::span<const Counter> counters, const std::string& number) {
    int64_t inside = 1;
    for (const Counter& counter : counters) inside *= counter.extent.integer();
    for (const Counter& counter : counters) {
      inside /= counter.extent.integer();
      std::string digit = inside == 1 ? number : fmt::format("{} / {}", number, inside);
      if (&counter != &counters.front()) digit += fmt::format(" % {}", counter.extent.integer());
      line(fmt::format("const int {} = {};", variable_name(counter.var), digit));
    }
  }

  void print_unpacked(const Loop& loop, const std::string& number) {
    unpack(loop.counters, number);
    print_guarded(loop);
  }

  /// Opens a loop in which the threads take `slots` values of `slot` in turns. With a fixed count of turns
  /// the compiler starts several loads before it waits for the first.
  void open_turns(int64_t slots) {
    const int64_t turns = ceil_div(slots, threads_).integer();
    line(fmt::format("#pragma unroll {}", std::min(turns, kMostUnrolledTurns)));
    open(fmt::format("for (unsigned turn = 0; turn < {}; ++turn)", turns));
    line(fmt::format("const unsigned slot = turn * {} + threadIdx.x;", threads_));
    if (slots % threads_ != 0) line(fmt::format("if (slot >= {}) continue;", slots));
  }

  // Taking a slot apart costs far more than a copy. So where it can, a thread keeps its column and walks down
  // the rows: its addresses then differ by constants. The rows are the longest counter but the last.
  void print_cooperative(const Loop& loop) {
    std::vector<Counter> across = loop.counters;
    const auto down = std::max_element(
        across.begin(), across.end() - 1,
        [](const Counter& a, const Counter& b) { return a.extent.integer() < b.extent.integer(); });
    const std::string var = variable_name(down->var);
    const int64_t rows = down->extent.integer();
    across.erase(down);
    const int64_t columns = loop.extent().integer() / rows;
    const int64_t abreast = std::clamp<int64_t>(threads_ / columns, 1, rows);
    const int64_t steps = ceil_div(rows, abreast).integer();
    const int64_t turns = ceil_div(rows * columns, threads_).integer();
    if (columns == 1 || turns == 1 ||
        steps * ceil_div(columns, threads_).integer() > kMostExtraTurns * turns) {
      open_turns(rows * columns);
      print_unpacked(loop, "slot");
      return close();
    }
    open_turns(abreast * columns);
    unpack(across, abreast == 1 ? "slot" : fmt::format("slot % {}", columns));
    line(fmt::format("#pragma unroll {}",
                     std::min(steps, fetching_ahead_ ? kMostUnrolledRows : kMostUnrolledTurns)));
    open(fmt::format("for (int row = 0; row < {}; row += {})", rows, abreast));
    line(fmt::format("const int {} = row{};", var,
                     abreast == 1 ? "" : fmt::format(" + int(slot / {})", columns)));
    if (rows % abreast != 0) line(fmt::format("if ({} >= {}) continue;", var, rows));
    print_guarded(loop);
    close();
    close();
  }

  void print(const Loop& loop) {
    for (const Counter& counter : loop.counters) expressions_.declare(counter);
    if (loop.kind == LoopKind::Block) return print_unpacked(loop, "blockIdx.x");
    if (loop.kind == LoopKind::Thread) return print_unpacked(loop, "threadIdx.x");
    if (loop.kind == LoopKind::Pipelined) return print_pipelined(loop);
    if (loop.kind == LoopKind::Cooperative) return print_cooperative(loop);
    if (loop.kind == LoopKind::Vector) {
      if (const auto whole = cuda_codegen::vector_fetch(nest_, expressions_, loop, fetching_ahead_)) {
        return line(*whole);
      }
    }
    const std::string var = variable_name(loop.counters.front().var);
    ensure(loop.counters.size() == 1, "only bound loops are fused on a GPU");
    switch (loop.kind) {
      case LoopKind::Vector:
      case LoopKind::Unrolled:
        // A fixed bound keeps the accumulators in registers; a tail is a guard inside it.
        line("#pragma unroll");
        open(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", var, loop.extent().integer()));
        print_guarded(loop);
        break;
      case LoopKind::Serial:
        line(fmt::format("#pragma unroll {}", loop.counters.front().unroll.integer()));
        open(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", var,
                         expressions_.index(loop.counters.front().trips)));
        print(loop.body);
        break;
      default: internal_error("a CPU loop in a GPU kernel");
    }
    close();
  }

  void print(const Store& store) {
    if (const auto copy =
            fetching_ahead_ ? cuda_codegen::asynchronous_fetch(expressions_, store) : std::nullopt) {
      return line(*copy);
    }
    const std::string target = expressions_.element(store.target);
    const std::string value = expressions_.value(store.value);
    line(store.reducer == Reducer::Max ? fmt::format("{0} = peak({0}, {1});", target, value)
                                       : fmt::format("{} {} {};", target, store.reducer ? "+=" : "=", value));
  }

  void print(const Branch& branch) {
    open(fmt::format("if ({})", expressions_.index(branch.condition)));
    print(branch.then);
    if (!branch.otherwise.empty()) {
      --depth_;
      open("} else");
      print(branch.otherwise);
    }
    close();
  }

  void print(const Fold& fold) {
    line(fmt::format("{0} = fold_block<{1}, {2}>({0}, {3});", expressions_.element(fold.value),
                     threads_ / kWarpSize, fold.reducer == Reducer::Max, buffer_name(fold.exchange)));
  }

  static void print(const Prefetch&) { internal_error("a GPU fetches ahead into shared memory"); }
  static void print(const Peel&) { internal_error("GPU tails are guarded, not peeled"); }
  void print(const Barrier&) { line("__syncthreads();"); }

  const LoopNest& nest_;
  const Region& region_;
  std::string& text_;
  cuda_codegen::ExpressionPrinter expressions_;
  int64_t threads_;
  size_t depth_ = 0;
  bool fetching_ahead_ = false;
};

}  // namespace

std::string cuda_source(const LoopNest& nest) { return cuda_source({&nest, 1}); }

std::string cuda_source(std::span<const LoopNest> nests) {
  std::string text;
  for (const LoopNest& nest : nests) {
    for (const Region& region : nest.prepare)
      KernelPrinter(nest, region, text).print_kernel(prepare_symbol(region));
    for (const Region& region : nest.run) KernelPrinter(nest, region, text).print_kernel(run_symbol(region));
  }
  return cuda_codegen::prelude_for(text) + text;
}

}  // namespace runnel
