#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "engine/graph/edge_operators.h"
#include "engine/graph/memory_plan.h"
#include "engine/target/host_cpu.h"
#include "tests/support/onnx_fixture.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;

namespace {

/// A random graph of views, elementwise nodes and reductions. With a constant input, the reference
/// evaluator folds it node by node, and no pass is involved.
class RandomGraph {
 public:
  RandomGraph(uint64_t seed, bool folded) : random_(seed) {
    const Shape shape{2, 4, 3, 6};
    GraphValue x{"x", shape};
    if (folded) x.constant = Constant::seeded(element_count(shape), 0);
    edges_ = {{&graph, graph.add_value(x)}};
    if (!folded) graph.inputs = {edges_.front().id};
    for (int step = 0; step < 12; ++step) {
      edges_.push_back(grow(edges_[edges_.size() - 1 - (below(4) == 0 ? below(edges_.size()) : 0)]));
    }
    graph.outputs = {edges_.back().id, edges_[1 + below(edges_.size() - 1)].id};
  }

  Graph graph;

 private:
  size_t below(size_t count) { return random_() % count; }
  Edge weights(const Shape& shape) {
    return {&graph, graph.add_value(
                        {"w", shape, DataType::Float32, Constant::seeded(element_count(shape), random_())})};
  }

  Shape factors_of(int64_t count) {
    Shape shape(4, 1);
    for (int64_t prime = 2; count > 1; ++prime) {
      for (; count % prime == 0; count /= prime) shape[below(4)] *= prime;
    }
    return shape;
  }

  Edge partner_of(Edge x) {
    for (const Edge& other : edges_) {
      if (other.elements() == x.elements() && below(2) == 0) return reshape(other, x.shape());
    }
    return weights({x.size(3)});
  }

  Edge grow(Edge x) {
    const size_t d = below(4);
    std::vector<size_t> order{0, 1, 2, 3};
    for (size_t at = 0; at < 3; ++at) std::swap(order[at], order[at + below(4 - at)]);
    const int64_t size = x.size(d);
    switch (below(x.elements() > 600 ? 9 : 13)) {
      case 0: return transpose(x, order);
      case 1: return reshape(x, factors_of(x.elements()));
      case 2: return below(2) == 0 ? slice(x, d, size - 1, size, -1) : slice(x, d, 0, (size + 1) / 2, 2);
      case 3: return map("scale", {x}, [](const Values& v) { return v[0] * 0.5F; });
      case 4: return map("tanh", {x}, [](const Values& v) { return tanh(v[0]); });
      case 5: return map("add", {x, partner_of(x)}, [](const Values& v) { return v[0] + v[1]; });
      case 6: return matmul(x, below(2) == 0 ? x : weights({4, x.size(3)}), false, true);
      case 7:
        return map("sub", {x, reduce(x, {d}, static_cast<operators::Reduction>(below(4)))},
                   [](const Values& v) { return v[0] - v[1] * 0.25F; });
      case 8: return add_node("softmax", operators::softmax(x.shape(), {d}), {x});
      case 9: return concat({x, map("neg", {x}, [](const Values& v) { return v[0] * -1; })}, d);
      case 10: return expand(reshape(x, {x.size(0) * x.size(1), 1, x.size(2), x.size(3)}), {2, 1, 1});
      case 11: return take(x, add_constant(graph, {3}, {-1, 0, 0}, DataType::Int64), d, "an index");
      default: break;
    }
    const Edge y = add_node("conv", operators::convolution(x.shape(), 4, {{3, 1, 1, 1, 1}, {1}}),
                            {x, weights({4, x.size(1), 3, 1})});
    if (!y.is_constant()) graph.nodes.back().prefers_channels_last = true;
    return y;
  }

  std::mt19937_64 random_;
  Edges edges_;
};

}  // namespace

class FusionTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;

 private slots:
  void random_graphs_compute_what_their_nodes_do() {
    const Target cpu = probe_host_cpu(1);
    size_t nodes = 0;
    size_t kernels = 0;
    for (uint64_t seed = 0; seed < 150; ++seed) {
      const Graph folded = RandomGraph(seed, true).graph;
      const Graph graph = RandomGraph(seed, false).graph;
      const Partition fused = partition(graph, cpu);
      nodes += graph.nodes.size();
      kernels += fused.graph.nodes.size();
      CompiledModel model(fused, apply_schedules(fused.tasks, cpu, nullptr), cpu);
      const std::vector<HostTensor> outputs =
          seed % 10 == 0 ? run_as_cuda_on_host(fused, {}) : outputs_of(model, fused.graph, {});
      for (size_t o = 0; o < outputs.size(); ++o) {
        const double error =
            relative_error(outputs[o].floats(), folded.constant_of(folded.outputs[o]).value().doubles());
        QVERIFY2(error < 1e-3, fmt::format("seed {}, error {}", seed, error).c_str());
      }
    }
    QVERIFY2(3 * kernels < 2 * nodes, fmt::format("{} of {}", kernels, nodes).c_str());
  }

  void equal_layers_share_a_task_and_memory_is_reused() {
    const Partition model = load_workload({model_folder("resnet50_dynamo") / "model.onnx"}, example_cpu());
    QCOMPARE(model.graph.nodes.size(), 11);  // Eight convolutions, two pools and a dense layer.
    QCOMPARE(model.tasks.size(), 9);
    int64_t without_reuse = 0;
    for (const Node& node : model.graph.nodes) {
      without_reuse += element_count(model.graph.values[node.output].shape);
    }
    QVERIFY(plan_memory(model.graph).elements < without_reuse);
  }

  void a_transformer_has_no_kernel_that_only_moves_data() {
    for (const char* name : {"bert_base_dynamo", "bert_base_torchscript"}) {
      // The embedding and its norm, then for each layer six dense layers, two products, a softmax and two
      // norms.
      QCOMPARE(load_workload({model_folder(name) / "model.onnx"}, example_cpu()).graph.nodes.size(),
               2 + 2 * 11);
    }
  }

  void a_value_with_two_readers_is_computed_once() {
    const std::string graph = input("x", {1, 3}) + node("Relu", {"x"}, "r") + node("ReduceSum", {"r"}, "s") +
                              node("Sub", {"s", "r"}, "y");
    QCOMPARE(onnx_.partition_of(graph).graph.nodes.size(), 3);
    QCOMPARE(onnx_.output_of(graph, {tensor_of({1, 3}, {-1, 2, 3})}).floats(), (std::vector<float>{5, 3, 2}));
  }

  void a_batch_norm_folds_into_the_layer_before_it() {
    const std::string norm =
        floats("g", {2}, {4, 6}) + floats("b", {2}, {1, 2}) + floats("m", {2}, {1, -1}) +
        floats("v", {2}, {4, 4}) +
        node("BatchNormalization", {"c", "g", "b", "m", "v"}, "y", {{"epsilon", "f: 0"}});
    for (const std::string type : {"Conv", "ConvTranspose", "Gemm"}) {
      const Shape x = type == "Gemm" ? Shape{1, 2} : Shape{1, 2, 1};
      const std::string start = input("x", x) +
                                floats("w", type == "Gemm" ? Shape{2, 2} : Shape{2, 2, 1}, {1, 2, 3, 4}) +
                                floats("k", {2}, {10, 20});
      const std::string graph = (start + node(type, {"x", "w", "k"}, "c")).append(norm);
      QCOMPARE(onnx_.partition_of(graph).tasks.at(0).key,
               onnx_.partition_of(start + node(type, {"x", "w", "k"}, "y")).tasks.at(0).key);
      const std::vector<float> expected =
          type == "Conv" ? std::vector<float>{29, 98} : std::vector<float>{33, 95};
      QCOMPARE(onnx_.output_of(graph, {tensor_of(x, {1, 2})}).floats(), expected);
    }
  }
};

QTEST_APPLESS_MAIN(FusionTest)
#include "fusion_test.moc"
