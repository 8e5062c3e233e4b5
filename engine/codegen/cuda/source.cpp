#include "engine/codegen/cuda/source.h"

#include <fmt/format.h>

#include "engine/codegen/cuda/expression.h"
#include "engine/codegen/layout.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

using cuda_codegen::buffer_name;
using cuda_codegen::variable_name;

class KernelPrinter {
 public:
  KernelPrinter(const LoopNest& nest, const Region& region, std::string& text)
      : nest_(nest),
        region_(region),
        text_(text),
        expressions_(nest),
        threads_(extent_of(region.body, LoopKind::Thread).integer()) {}

  void print_kernel() {
    std::vector<std::string> parameters;
    for (const Buffer& buffer : parameters_of(nest_)) {
      const bool read_only = buffer.scope == Scope::Input || buffer.scope == Scope::Constant;
      parameters.push_back(
          fmt::format("{}float* __restrict__ {}", read_only ? "const " : "", buffer_name(buffer.name)));
    }
    line(fmt::format("\n// {} blocks of {} threads", extent_of(region_.body, LoopKind::Block).integer(),
                     threads_));
    line(fmt::format("extern \"C\" __global__ void __launch_bounds__({})", threads_));
    open(fmt::format("{}({})", run_symbol(region_), fmt::join(parameters, ", ")));
    for (const std::string& name : buffers_used(region_.body)) {
      const Buffer& buffer = nest_.buffer(name);
      if (buffer.is_parameter()) continue;
      line(fmt::format("{}float {}[{}];", buffer.scope == Scope::Shared ? "__shared__ " : "",
                       buffer_name(name), buffer.size().integer()));
    }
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
  void print_unpacked(const Loop& loop, const std::string& number) {
    int64_t inside = loop.extent().integer();
    for (const Counter& counter : loop.counters) {
      inside /= counter.extent.integer();
      std::string digit = inside == 1 ? number : fmt::format("{} / {}", number, inside);
      if (&counter != &loop.counters.front()) digit += fmt::format(" % {}", counter.extent.integer());
      line(fmt::format("const int {} = {};", variable_name(counter.var), digit));
    }
    print_guarded(loop);
  }

  void print(const Loop& loop) {
    for (const Counter& counter : loop.counters) expressions_.declare(counter);
    if (loop.kind == LoopKind::Block) return print_unpacked(loop, "blockIdx.x");
    if (loop.kind == LoopKind::Thread) return print_unpacked(loop, "threadIdx.x");
    const std::string var = variable_name(loop.counters.front().var);
    ensure(loop.kind == LoopKind::Cooperative || loop.counters.size() == 1,
           "only bound loops are fused on a GPU");
    switch (loop.kind) {
      case LoopKind::Cooperative:
        open(fmt::format("for (unsigned slot = threadIdx.x; slot < {}; slot += {})", loop.extent().integer(),
                         threads_));
        print_unpacked(loop, "slot");
        break;
      case LoopKind::Unrolled:
        // A fixed bound keeps the accumulators in registers; a tail is a guard inside it.
        line("#pragma unroll");
        open(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", var, loop.extent().integer()));
        print_guarded(loop);
        break;
      case LoopKind::Serial:
        open(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", var,
                         expressions_.index(loop.counters.front().trips)));
        print(loop.body);
        break;
      default: internal_error("a CPU loop in a GPU kernel");
    }
    close();
  }

  void print(const Store& store) {
    const Value value =
        store.reducer == Reducer::Max ? max(Value::load(store.target), store.value) : store.value;
    line(fmt::format("{} {} {};", expressions_.element(store.target),
                     store.reducer == Reducer::Sum ? "+=" : "=", expressions_.value(value)));
  }

  void print(const Branch& branch) {
    open(fmt::format("if ({})", expressions_.index(branch.condition)));
    print(branch.then);
    --depth_;
    open("} else");
    print(branch.otherwise);
    close();
  }

  static void print(const Peel&) { internal_error("GPU tails are guarded, not peeled"); }
  void print(const Barrier&) { line("__syncthreads();"); }

  const LoopNest& nest_;
  const Region& region_;
  std::string& text_;
  cuda_codegen::ExpressionPrinter expressions_;
  int64_t threads_;
  size_t depth_ = 0;
};

}  // namespace

std::string cuda_source(const LoopNest& nest) {
  ensure(nest.prepare.empty(), "GPU kernels read their constants in place");
  std::string text(cuda_codegen::prelude());
  for (const Region& region : nest.run) KernelPrinter(nest, region, text).print_kernel();
  return text;
}

}  // namespace runnel
