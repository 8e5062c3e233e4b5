#include <fmt/format.h>

#include <algorithm>

#include "engine/graph/edge_operators.h"
#include "engine/target/host_cpu.h"
#include "sessions/log/resolution.h"
#include "sessions/tuning/session.h"
#include "tests/support/models.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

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

/// Empty if the outputs are those that the reference evaluator gives the seed's graph.
std::string difference_from_reference(const std::vector<HostTensor>& outputs, uint64_t seed) {
  const Graph folded = RandomGraph(seed, true).graph;
  for (size_t o = 0; o < folded.outputs.size(); ++o) {
    const double error =
        relative_error(outputs.at(o).floats(), folded.constant_of(folded.outputs[o]).value().doubles());
    if (error >= 1e-3) return fmt::format("seed {}, output {}, error {}", seed, o, error);
  }
  return {};
}

}  // namespace

class RandomGraphsTest : public QObject {
  Q_OBJECT

  const Target cpu_ = probe_host_cpu(0);

 private slots:
  void untuned_graphs_compute_what_their_nodes_do() {
    size_t nodes = 0;
    size_t kernels = 0;
    for (uint64_t seed = 0; seed < 150; ++seed) {
      const Graph graph = RandomGraph(seed, false).graph;
      const Partition fused = partition(graph, cpu_);
      nodes += graph.nodes.size();
      kernels += fused.graph.nodes.size();
      CompiledModel model(fused, apply_schedules(fused.tasks, cpu_, nullptr), cpu_);
      QCOMPARE(
          difference_from_reference(
              seed % 10 == 0 ? run_as_cuda_on_host(fused, {}) : outputs_of(model, fused.graph, {}), seed),
          "");
    }
    QVERIFY2(3 * kernels < 2 * nodes, fmt::format("{} of {}", kernels, nodes).c_str());
  }

  void so_do_tuned_and_exported_ones() {
    size_t changed = 0;
    for (uint64_t seed = 150; seed < 162; ++seed) {
      const QTemporaryDir scratch;
      const Partition fused = partition(RandomGraph(seed, false).graph, cpu_);
      Session session(path_in(scratch, "session"), {{"random"}, cpu_, fused.tasks});
      TuneSettings settings{.trials = 5 * std::ssize(fused.tasks)};
      settings.cost_model = "analytic";
      settings.seed = seed;
      Control control;
      session.tune(settings, control);
      for (const Trial& trial : session.state().trials()) QCOMPARE(trial.result.message, "");

      // The last trial of each task is applied, since the best of so few is often the default.
      std::vector<AppliedSchedule> schedules;
      for (size_t t = 0; t < fused.tasks.size(); ++t) {
        const Task& task = fused.tasks[t];
        const Trial& last = session.state().trials()[session.state().progress(t).trials.back()];
        changed += last.origin == "default" ? 0 : 1;
        const SearchSpace space(task.computation, cpu_, task.cold_constants);
        schedules.push_back({space.concrete_nest(schedule_of(last, space).value()), ""});
      }
      CompiledModel model(fused, schedules, cpu_);
      QCOMPARE(difference_from_reference(outputs_of(model, fused.graph, {}), seed), "");
      QCOMPARE(difference_from_reference(
                   run_exported(fused, schedules, cpu_, {}, path_in(scratch, "library")), seed),
               "");
    }
    QVERIFY(changed > 20);
  }
};

QTEST_APPLESS_MAIN(RandomGraphsTest)
#include "random_graphs_test.moc"
