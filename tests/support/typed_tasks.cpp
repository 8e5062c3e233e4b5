#include "tests/support/typed_tasks.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "engine/graph/edge_operators.h"
#include "engine/graph/partition.h"
#include "engine/import/quantized.h"
#include "engine/measure/runner.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/reference.h"
#include "engine/tensor/typing.h"
#include "tests/support/host_buffers.h"
#include "tests/support/workloads.h"

namespace runnel::testing {
namespace {

class TypedGraph {
 public:
  explicit TypedGraph(std::mt19937_64& random) : random_(random) {}

  int64_t one_of(const Shape& sizes) { return sizes[random_() % sizes.size()]; }

  Edge input(const Shape& shape, DataType type) {
    graph_.inputs.push_back(graph_.add_value({"x", shape, type}));
    return {&graph_, graph_.inputs.back()};
  }

  Edge weights(const Shape& shape, DataType type = DataType::Float32) {
    return {&graph_, graph_.add_value({"w", shape, type, Constant::seeded(element_count(shape), 0, type)})};
  }

  /// The heaviest task of what computes `y`.
  Computation task_of(Edge y) {
    graph_.outputs = {y.id};
    return std::ranges::max(partition(graph_, example_cpu()).tasks, {}, &Task::flops).computation;
  }

  /// Half of the sums of bytes are scaled, and rounded to bytes again.
  Computation task_of_sums(Edge sums) {
    if (sums.type() != DataType::Int32 || random_() % 2 == 0) return task_of(sums);
    const Edge scaled = scaled_sums(sums, weights({}), weights({}), DataType::Float32);
    return task_of(quantize(scaled, {weights({}), weights({}, DataType::Uint8)}));
  }

  Edge convolution(FactorTypes types, DataType sum, const Shape& image, int64_t filters,
                   const operators::Window& window) {
    Computation computation = operators::convolution(image, filters, {window, window});
    Value& term = computation.stages.front().term;
    term = map_loads(term, [&](Access access) {
      access.fill = is_integer(types.x) ? 7 : 0;
      return Value::load(std::move(access));
    });
    const Edge x = transpose(input({image[0], image[2], image[3], image[1]}, types.x), {0, 3, 1, 2});
    // A view is not inlined into the padded read of a sum, so the layout pass must be asked for.
    graph_.nodes.back().prefers_channels_last = true;
    return add_node("conv", computation, {x, weights(computation.tensor("w").shape, types.w)}, sum);
  }

 private:
  std::mt19937_64& random_;
  Graph graph_;
};

}  // namespace

std::vector<Computation> awkward_products(FactorTypes types, std::mt19937_64& random) {
  TypedGraph g(random);
  const DataType sum = arithmetic_type(types.x);
  const auto dense = [&](int64_t m) {
    const int64_t n = g.one_of({5, 16, 37, 50}), k = g.one_of({19, 64, 70, 259});
    return g.task_of_sums(add_node("dense", operators::dense(m, n, k),
                                   {g.input({m, k}, types.x), g.weights({n, k}, types.w)}, sum));
  };
  const int64_t k = g.one_of({18, 33});
  return {dense(g.one_of({7, 23, 37})), dense(1),
          g.task_of_sums(g.convolution(types, sum, {1, g.one_of({6, 17, 20}), 7, 9}, g.one_of({9, 19}),
                                       {g.one_of({2, 3}), g.one_of({1, 2}), 1, 1, 1})),
          g.task_of_sums(g.convolution(types, sum, {1, g.one_of({8, 10}), 9, 7}, 11, {3, 1, 1, 1, 1})),
          g.task_of_sums(add_node("matmul", operators::matmul({2, 9, k}, {2, k, 21}),
                                  {g.input({2, 9, k}, types.x), g.input({2, k, 21}, types.w)}, sum))};
}

std::vector<Computation> products_for_gpu(const MatrixInstruction* row, std::mt19937_64& random) {
  using namespace operators;
  TypedGraph g(random);
  const FactorTypes types =
      row == nullptr ? FactorTypes{DataType::Float32, DataType::Float32} : FactorTypes{row->x, row->w};
  const auto product = [&](Computation computation, bool has_weights = true) {
    computation.tensor("x").type = types.x;
    computation.tensor("w").type = types.w;
    computation.tensor("w").role = has_weights ? Role::Constant : Role::Input;
    computation.tensor("y").type = is_half(types.x) && random() % 2 == 0 ? types.x : arithmetic_type(types.x);
    if (types.x == DataType::Tf32 || (is_half(types.x) && random() % 3 == 0)) {
      Value& term = computation.stages.front().term;
      term = Value::cast(types.x, term[0]) * term[1];
      computation.tensor("x").type = DataType::Float32;
    }
    return canonicalize(computation);
  };
  const Window three{3, g.one_of({1, 2}), 1, 1, 1}, four{4, 2, 1, 1, 1};
  std::vector<Computation> all = awkward_products(types, random);
  all.insert(
      all.end(),
      {product(dense(g.one_of({2, 17, 41}), g.one_of({3, 24, 67}), g.one_of({256, 384, 509}))),
       product(convolution({g.one_of({1, 2}), g.one_of({3, 32}), 7, 8}, g.one_of({5, 24}), {three, three})),
       product(convolution({1, g.one_of({16, 19}), 4, 8}, 18, {Window{}, Window{}}, 1)),
       product(transposed_convolution({1, g.one_of({7, 16}), 3, 5}, 9, {four, four})),
       product(matmul({3, 32, 24}, {3, 32, 40}, true, false), false),
       product(matmul({19, 64}, {16, 64}, false, true), false)});
  if (row == nullptr || is_half(types.x)) all.push_back(awkward_block_product(4, random, types.x));
  return all;
}

Computation lone_instruction(const MatrixInstruction& row) {
  Computation computation = operators::dense(row.rows, row.rows, int64_t{row.steps} * row.group);
  computation.tensor("x").type = row.x;
  computation.tensor("w").type = row.w;
  computation.tensor("y").type = row.sum;
  return canonicalize(computation);
}

Computation awkward_block_product(int bits, std::mt19937_64& random, std::optional<DataType> type) {
  TypedGraph g(random);
  const int64_t n = g.one_of({11, 40}), blocks = g.one_of({2, 5}), block = g.one_of({16, 32, 32, 64});
  const BlockWeights w{g.weights({n, blocks, block * bits / 8}, DataType::Uint8), g.weights({n, blocks}),
                       g.weights(random() % 2 == 0 ? Shape{} : Shape{n, blocks}, DataType::Uint8), bits};
  return g.task_of(block_product(
      g.input({g.one_of({5, 19}), blocks * block - 3}, type.value_or(DataType::Float32)), w, !type));
}

std::vector<Computation> awkward_others(DataType type, std::mt19937_64& random) {
  TypedGraph g(random);
  const Shape shape{g.one_of({3, 7}), g.one_of({5, 19, 37})};
  const Shape image{1, g.one_of({3, 11}), 7, 13};
  const operators::Window window{3, g.one_of({1, 2}), 1, 1, 1};
  const auto arithmetic = [&](const Values& v) {
    const Value shared = select(less(v[0], v[1]), v[0] * v[1], abs(v[0] - v[1] * 3));
    return is_floating(type)
               ? shared
               : Value::make(ValueOp::BitXor, {shared, quotient(v[0], v[1]) + shift_right(v[0], 2)});
  };
  const Edge picks = g.input({9}, DataType::Int64);
  return {
      g.task_of(map("mixed", {g.input(shape, type), transpose(g.input({shape[1], shape[0]}, type), {1, 0})},
                    arithmetic)),
      g.task_of(add_node("pool", operators::pool(image, {window, window}, operators::Pooling::Max),
                         {g.input(image, type)})),
      g.task_of(reduce(g.input({shape[0], 67}, type), {1},
                       random() % 2 == 0 ? operators::Reduction::Sum : operators::Reduction::Min)),
      g.task_of(take(g.input(shape, type), picks, 1, "an index"))};
}

std::string fault_of_kernel(const Computation& computation, const KernelImage& image,
                            const std::function<void(std::span<void* const>)>& run, bool must_vary) {
  const TestCase test = make_test_case(computation, false);
  const auto in_floats = [](int64_t bytes) { return (bytes + 3) / 4; };
  std::vector<std::vector<float>> arguments;
  for (const TestCase::Argument& argument : test.arguments) {
    std::vector<float>& memory =
        arguments.emplace_back(in_floats(argument.elements * size_of(argument.type)));
    for (int64_t at = 0; at < argument.elements; ++at)
      store_element(memory.data(), at, argument.type, argument.at(arguments.size() - 1, at));
  }
  const HostBuffers buffers(arguments, in_floats(computation.output().bytes()), image);
  run(buffers.parameters());
  const std::vector<float> output = buffers.output();

  Reference reference(computation, [&](size_t argument, int64_t offset) {
    return test.arguments[argument].at(argument, offset);
  });
  std::vector<double> actual, expected;
  for (int64_t at = 0; at < test.output_elements; ++at) {
    const Exact wanted = nearest_in(test.output_type, reference.at(at));
    const Exact got = reference.was_close_call() ? wanted : load_element(output.data(), at, test.output_type);
    if (test.tolerance == 0 && got != wanted) return fmt::format("element {} is {}, not {}", at, got, wanted);
    actual.push_back(static_cast<double>(got));
    expected.push_back(static_cast<double>(wanted));
  }
  const std::optional<size_t> at = first_mismatch(actual, expected, test.tolerance);
  if (at) return fmt::format("element {} is {}, not {}", *at, actual[*at], expected[*at]);
  return !must_vary || std::set(expected.begin(), expected.end()).size() > 1
             ? ""
             : "all outputs are equal, so they show nothing";
}

}  // namespace runnel::testing
