#include "engine/backend/cuda/source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "engine/backend/cuda/expression.h"
#include "engine/backend/layout.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

using namespace cuda_codegen;

constexpr std::string_view kMark = "#place";

/// With `places`, it marks the place of each statement in a line before it.
class KernelPrinter {
 public:
  KernelPrinter(const LoopNest& nest, const Region& region, std::string& text, const Places* places)
      : places_(places),
        nest_(nest),
        region_(region),
        text_(text),
        expressions_(nest),
        threads_(extent_of(region.body, LoopKind::Thread).integer()) {}

  void print_kernel(const std::string& symbol) {
    std::vector<std::string> parameters;
    for (const Buffer& buffer : parameters_of(nest_)) {
      parameters.push_back(fmt::format("{}{}* __restrict__ {}", is_argument(buffer.scope) ? "const " : "",
                                       type_name(buffer.type), buffer_name(buffer.name)));
    }
    for (size_t size = 0; size < nest_.sizes.size(); ++size)
      parameters.push_back(fmt::format("long long wide_size{}", size));
    line(fmt::format("\n// {} blocks of {} threads",
                     expressions_.index(extent_of(region_.body, LoopKind::Block)), threads_));
    line(fmt::format("extern \"C\" __global__ void __launch_bounds__({})", threads_));
    open(fmt::format("{}({})", symbol, fmt::join(parameters, ", ")));
    for (size_t size = 0; size < nest_.sizes.size(); ++size)
      line(fmt::format("const int size{0} = (int)wide_size{0};", size));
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
      const bool takes_vectors = std::ranges::any_of(shared.offsets, [&](const auto& entry) {
        const Buffer& buffer = nest_.buffer(entry.first);
        return buffer.is_aligned() && !buffer.size().is(0);
      });
      line(fmt::format("__shared__ {}float shared[{}];", takes_vectors ? "__align__(16) " : "",
                       shared.elements));
    }
    std::set<std::string> copied;
    for_each<Store>(region_.body, [&](const Store& store) {
      if (store.asynchronous) copied.insert(store.target.tensor);
    });
    for (const std::string& name : buffers_used(region_.body)) {
      const Buffer& buffer = nest_.buffer(name);

      if (buffer.scope == Scope::Register) {
        line(fmt::format("{}{} {}[{}];", buffer.takes_vectors ? "__align__(16) " : "", type_name(buffer.type),
                         buffer_name(name), buffer.size().integer()));
      }
      if (buffer.scope != Scope::Shared) continue;
      const std::string type = type_name(buffer.type) + "*";
      const int64_t offset = shared.offsets.at(name);
      const std::string place = offset > 0 && offset % 4 == 0 && copied.contains(name)
                                    ? fmt::format("shared + 4 * unfolded({})", offset / 4)
                                    : fmt::format("shared + {}", offset);
      line(fmt::format("{} {} = {};", type, buffer_name(name),
                       buffer.size().is(0)                ? "nullptr"
                       : buffer.type == DataType::Float32 ? place
                                                          : fmt::format("({})({})", type, place)));
    }
  }

  void mark(int number) {
    number_ = number;
    if (places_ != nullptr) text_ += fmt::format("{} {}\n", kMark, number);
  }

  void print(const Block& block) {
    const int outer = number_;
    for (const Statement& statement : block) {
      if (places_ != nullptr) mark(places_->number_of(statement));
      std::visit([&](const auto& node) { print(node); }, statement.node);
    }
    mark(outer);
  }

  void print(const Loop& loop) {
    ensure(loop.counters.size() == 1, "a fused loop was not bound to threads");
    const Counter& counter = loop.counters.front();
    const std::string var = variable_name(counter.var);
    expressions_.declare(counter.var, counter.extent);
    expressions_.unroll(counter.var, loop.kind == LoopKind::Unrolled ||
                                         (loop.kind == LoopKind::Serial && counter.unroll == counter.extent));
    if (loop.kind == LoopKind::Block || loop.kind == LoopKind::Thread) {
      // Its range is not given by `__builtin_assume`, on which NVRTC 13.0 can crash.
      line(fmt::format("const int {0} = {1}Idx.x;", var, loop.kind == LoopKind::Block ? "block" : "thread"));

      return print(loop.body);
    }
    const bool is_serial = loop.kind == LoopKind::Serial;
    ensure(is_serial || loop.kind == LoopKind::Unrolled, "a pass has left a loop that CUDA does not have");
    line(is_serial ? fmt::format("#pragma unroll {}", counter.unroll.integer()) : "#pragma unroll");
    // A fixed bound keeps the accumulators of an unrolled loop in registers, so its tail is a guard inside
    // it.
    const Formula bound = is_serial ? counter.trips : counter.extent;
    open(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", var, expressions_.index(bound)));
    if (bound != counter.trips) open(fmt::format("if ({} < {})", var, expressions_.index(counter.trips)));
    print(loop.body);
    if (bound != counter.trips) close();
    close();
  }

  void print(const Let& let) {
    for (const auto& [symbol, value, extent] : let.bindings) {
      if (!expressions_.inlines(symbol, value))
        line(fmt::format("const int {} = {};", variable_name(symbol), expressions_.index(value)));
      expressions_.declare(symbol, extent);
    }
    print(let.body);
  }

  void print_copy(const Store& store) {
    const Access& source = store.value.access();
    const std::string to = expressions_.element(store.target);
    const std::string from = expressions_.element(source);
    const std::string inside = source.checked == 0 ? "true" : expressions_.condition(source);
    const DataType type = nest_.buffer(source.tensor).type;
    const std::string run = fmt::format("Run<{}>", store.width * size_of(type));
    const std::string padding = fmt::format("{}::of({})", run, literal(source.fill, type));
    const std::string loaded = fmt::format("*(const {}*)&{}", run, from);
    if (!store.asynchronous) {
      line(fmt::format("*({}*)&{} = {};", run, to,
                       source.checked == 0 ? loaded : fmt::format("{} ? {} : {}", inside, loaded, padding)));
      return;
    }
    const auto start = [&](const std::string& real) {
      return fmt::format("start_copy<{}>(&{}, &{}, {});", store.width * size_of(type), to, from, real);
    };
    if (source.checked == 0 || std::bit_cast<uint32_t>(source.fill) == 0) return line(start(inside));
    line(fmt::format("if ({}) {} else *({}*)&{} = {};", inside, start("true"), run, to, padding));
  }

  void print_fragment_load(const Store& store) {
    const std::string fragment = "&" + expressions_.element(store.target);
    line(fmt::format("load_matrices({}, &{}, \"{}\");", fragment,
                     expressions_.element(loads_of(store.value).front()),
                     store.matrices == Store::Matrices::Transposed ? ".trans" : ""));
    if (store.value.op() == ValueOp::Cast) line(fmt::format("round_fragment({});", fragment));
  }

  void print_instruction(const Store& store) {
    line(fmt::format("mma_sync(&{}, &{}, &{}, \"{}\", \"+{}\");", expressions_.element(store.target),
                     expressions_.element(store.value[0].access()),
                     expressions_.element(store.value[1].access()), store.instruction->intrinsic,
                     is_floating(store.instruction->sum) ? 'f' : 'r'));
  }

  void print(const Store& store) {
    if (store.instruction != nullptr) return print_instruction(store);
    if (store.matrices != Store::Matrices::None) return print_fragment_load(store);
    if (store.asynchronous || store.width > 1) return print_copy(store);
    const std::string target = expressions_.element(store.target);
    const std::string value = expressions_.value(nest_.typed_value(store));
    line(store.reducer == Reducer::Max ? fmt::format("{0} = peak({0}, {1});", target, value)
                                       : fmt::format("{} {} {};", target, store.reducer ? "+=" : "=", value));
  }

  void print(const Branch& branch) {
    ensure(!branch.alarm, "no GPU sketch has a guard");
    const std::string condition = expressions_.index(branch.condition);
    const Op op = branch.condition.op();  // These three come with their own brackets.
    open((op == Op::Less || op == Op::Equal || op == Op::And) && condition.starts_with('(')
             ? "if " + condition
             : "if (" + condition + ")");
    print(branch.then);
    if (!branch.otherwise.empty()) {
      --depth_;
      open("} else");
      print(branch.otherwise);
    }
    close();
  }

  void print(const Fold& fold) {
    line(fmt::format("{0} = fold_warps<{1}, {2}>({0}, {3});", expressions_.element(fold.value),
                     fold.threads.integer() / kWarpSize, fold.reducer == Reducer::Max,
                     buffer_name(fold.exchange)));
  }

  void print(const Barrier& barrier) {
    if (barrier.groups_left) {
      print(EndCopies{});
      line(fmt::format("finish_copies<{}>();", *barrier.groups_left));
    }
    line("__syncthreads();");
  }

  void print(const EndCopies&) { line("end_copies();"); }

  static void print(const std::variant<Peel, Prefetch>&) {
    internal_error("a CPU statement in a GPU kernel");
  }

  const Places* places_;
  int number_ = 0;  ///< Of the place that is being printed.
  const LoopNest& nest_;
  const Region& region_;
  std::string& text_;
  cuda_codegen::ExpressionPrinter expressions_;
  int64_t threads_;
  size_t depth_ = 0;
};

std::string print_nests(std::span<const LoopNest> nests, const Places* places) {
  std::string text;
  for (const LoopNest& nest : nests) {
    for (const Region& region : nest.prepare)
      KernelPrinter(nest, region, text, places).print_kernel(prepare_symbol(region));
    for (const Region& region : nest.compute)
      KernelPrinter(nest, region, text, places).print_kernel(compute_symbol(region));
  }
  return cuda_codegen::prelude_for(text) + text;
}

}  // namespace

std::string cuda_source(std::span<const LoopNest> nests) { return print_nests(nests, nullptr); }

Code cuda_code(const LoopNest& nest, const Target& /*target*/) {
  const Places places(nest);
  return read_directives(print_nests({&nest, 1}, &places), places.all(),
                         [](std::string_view line, int& number) {
                           if (line.starts_with(kMark)) number = number_after(line, kMark);
                           return line.starts_with(kMark);
                         });
}

}  // namespace runnel
