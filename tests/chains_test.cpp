// Which kernels join into chains.

#include <fmt/format.h>

#include <bitset>

#include "engine/graph/offers.h"
#include "engine/schedule/hidden.h"
#include "engine/schedule/structure.h"
#include "engine/search/prior_optimum.h"
#include "engine/tensor/reference.h"
#include "tests/support/chain_cases.h"
#include "tests/support/cuda_on_host.h"
#include "tests/support/onnx_fixture.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;

namespace {

std::string widened_and_halved(int side, const char* outputs) {
  return fmt::format(R"(input x[{0}, {0}, 16]
const up[16, 96], taps[3, 3, 96]
wide[h, w, k] = relu(sum(c; x[h, w, c] * up[c, k]))
mixed[h < {1}, w < {1}, k] = sum(r, s; (wide[2 * h + r - 1, 2 * w + s - 1, k] else 0) * taps[r, s, k])
output {2})",
                     side, side / 2, outputs);
}

Target cpu_with_bfloat16() {
  Target target = example_cpu();
  target.cpu.threads = 2;
  target.cpu.extensions = {"avx512_bf16"};
  return target;
}

HostTensor drawn(const Shape& shape, uint64_t seed) {
  return tensor_of(shape, Constant::seeded(element_count(shape), seed).floats());
}

}  // namespace

class ChainsTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;

  /// Against the reference of each node of the graph as it was imported.
  double error_against_unjoined(const std::string& text, const std::vector<HostTensor>& inputs) {
    const Workload workload = onnx_.model_of(text);
    GivenInputs given = inputs_of(inputs);
    const Graph graph = load_graph(workload, given);
    std::map<ValueId, std::vector<double>> values;
    for (size_t input = 0; input < inputs.size(); ++input)
      values[graph.inputs[input]] = inputs[input].doubles();
    for (const Node& node : graph.nodes) {
      std::vector<std::vector<float>> arguments;
      for (const ValueId input : node.inputs) {
        const std::vector<double> own =
            graph.is_constant(input) ? graph.constant_of(input)->doubles() : values.at(input);
        arguments.emplace_back(own.begin(), own.end());
      }
      values[node.output] = evaluate(node.computation, arguments);
    }
    return relative_error(run_untuned(workload, inputs_of(inputs)).front().floats(),
                          values.at(graph.storage_of(graph.outputs.front())));
  }

 private slots:
  void a_constant_causal_mask_becomes_a_comparison() {
    const auto graph_with = [](float corner) {
      std::vector<float> mask(size_t{20} * 23);
      for (size_t at = 0; at < mask.size(); ++at) mask[at] = at % 23 > at / 23 + 3 ? -3.4e38F : 0;
      mask.back() = corner;
      return input("q", {2, 20, 8}) + input("k", {2, 8, 23}) + input("v", {2, 23, 8}) +
             floats("mask", {20, 23}, mask) + node("MatMul", {"q", "k"}, "s") +
             node("Add", {"s", "mask"}, "m") + node("Softmax", {"m"}, "p") + node("MatMul", {"p", "v"}, "y");
    };
    const std::vector inputs{drawn({2, 20, 8}, 1), drawn({2, 8, 23}, 2), drawn({2, 23, 8}, 3)};
    const Task task = onnx_.partition_of(graph_with(0)).tasks.at(0);
    QCOMPARE(task.constant_bytes(), 0);
    QCOMPARE(hidden_part(task.computation.stages).value().reach, 3);
    QVERIFY(error_against_unjoined(graph_with(0), inputs) < 1e-5);
    QCOMPARE(onnx_.partition_of(graph_with(1)).tasks.at(0).constant_bytes(), 4 * 20 * 23);
  }

  void heads_that_share_their_keys_are_one_kernel_too() {
    const std::string graph = input("q", {2, 6, 17, 8}) + input("k", {2, 2, 17, 8}) +
                              input("v", {2, 2, 17, 8}) +
                              node("Attention", {"q", "k", "v"}, "y", {whole("is_causal", 1)});
    const Partition model = onnx_.partition_of(graph);
    QCOMPARE(model.graph.nodes.size(), 1);
    QVERIFY(hidden_part(model.tasks.front().computation.stages));
    QVERIFY(error_against_unjoined(
                graph, {drawn({2, 6, 17, 8}, 1), drawn({2, 2, 17, 8}, 2), drawn({2, 2, 17, 8}, 3)}) < 1e-5);
  }

  void a_norm_of_separate_nodes_is_one_kernel_on_both_targets() {
    const std::string graph =
        input("x", {2, 5, 40}) + integers("last", {1}, {-1}) + floats("small", {}, {1e-5F}) +
        node("ReduceMean", {"x", "last"}, "mean") + node("Sub", {"x", "mean"}, "centred") +
        node("Mul", {"centred", "centred"}, "square") + node("ReduceMean", {"square", "last"}, "variance") +
        node("Add", {"variance", "small"}, "padded") + node("Sqrt", {"padded"}, "deviation") +
        node("Div", {"centred", "deviation"}, "y");
    const std::vector inputs{drawn({2, 5, 40}, 1)};
    QCOMPARE(onnx_.partition_of(graph).graph.nodes.size(), 1);
    QVERIFY(error_against_unjoined(graph, inputs) < 1e-5);
    GivenInputs given = inputs_of(inputs);
    const Partition for_gpu = load_workload(onnx_.model_of(graph), example_gpu(), given);
    QCOMPARE(for_gpu.graph.nodes.size(), 1);
    QVERIFY(relative_error(run_as_cuda_on_host(for_gpu, given).front().floats(),
                           onnx_.output_of(graph, inputs).doubles()) < 1e-5);
  }

  void attention_is_one_kernel_at_every_size() {
    for (const char* queries : {"1", "3", "700", "1..2048"}) {
      for (const char* keys : {"2", "4096", "1..4096"})
        QCOMPARE(partition_of_text(attention("dot[h, i, j]", queries, keys, 64)).graph.nodes.size(), 1);
    }
  }

  void attention_is_one_kernel_in_every_type() {
    const auto attentions_in = [](const Partition& model) {
      return std::ranges::count_if(model.graph.nodes, [](const Node& node) {
        return std::ranges::count_if(node.computation.stages, is_product) == 2 &&
               is_attention(node.computation);
      });
    };
    for (const DataType type : {DataType::Float32, DataType::Float16, DataType::Bfloat16}) {
      Workload workload =
          onnx_.model_of(input("q", {1, 2, 33, 16}, type) + input("k", {1, 2, 33, 16}, type) +
                         input("v", {1, 2, 33, 16}, type) + node("Attention", {"q", "k", "v"}, "y"));
      for (const Precision precision : {Precision::Full, Precision::Bfloat16}) {
        workload.precision = precision;
        QCOMPARE(load_workload(workload, cpu_with_bfloat16()).graph.nodes.size(), 1);
      }
    }
    for (const Precision precision : {Precision::Full, Precision::Bfloat16}) {
      const Workload bert{.text = model_folder("bert_base_dynamo") / "model.onnx", .precision = precision};
      QCOMPARE(attentions_in(load_workload(bert, cpu_with_bfloat16())), 2);
    }
  }

  void bfloat16_costs_no_network_a_kernel() {
    for (const auto& folder : std::filesystem::directory_iterator(model_folder(""))) {
      const auto kernels_in = [&](Precision precision) {
        const Workload workload{.text = folder.path() / "model.onnx", .precision = precision};
        return load_workload(workload, cpu_with_bfloat16()).graph.nodes.size();
      };
      QVERIFY2(kernels_in(Precision::Bfloat16) <= kernels_in(Precision::Full), folder.path().c_str());
    }
  }

  void layers_join_only_where_that_is_predicted_to_gain() {
    // The wide image is most of what these two move.
    QCOMPARE(partition_of_text(widened_and_halved(112, "mixed")).graph.nodes.size(), 1);
    QCOMPARE(partition_of_text(widened_and_halved(112, "mixed, wide")).graph.nodes.size(), 2);
    QCOMPARE(partition_of_text(widened_and_halved(112, "mixed"), example_gpu()).graph.nodes.size(), 2);
    // A gate's weights are read once apart, and once for each work item together.
    QCOMPARE(partition_of_text(gated_products("128", 1024, 4096)).graph.nodes.size(), 2);
    QCOMPARE(partition_of_text(gated_products("4096", 8, 256)).graph.nodes.size(), 1);
  }

  void a_joined_task_starts_where_it_was_predicted_to_gain() {
    const SearchSpace space(partition_of_text(widened_and_halved(28, "mixed")).tasks.at(0).computation,
                            example_cpu(), false);
    const Schedule start = space.default_schedule();
    QCOMPARE(space[start.sketch].nest().compute.size(), 1);
    QCOMPARE(start.knobs, prior_optimum(space[start.sketch]).knobs);
    QVERIFY(start.knobs != preferred_knobs(space[start.sketch].sketch().knobs));
  }

  void typical_sizes_do_not_change_what_joins() {
    const QTemporaryDir folder;
    write_file(path_in(folder, "gate.rnl"), gated_products("1..4096", 8, 256));
    const auto keys_for = [&](int64_t rows) {
      const Workload workload{.text = path_in(folder, "gate.rnl"), .typical = {{"M", {rows}}}};
      std::vector<std::string> keys;
      for (const Task& task : load_workload(workload, example_cpu()).tasks) keys.push_back(task.key);
      return keys;
    };
    QCOMPARE(keys_for(1), keys_for(4096));
  }

  void the_cover_gains_as_much_as_any() {
    constexpr size_t kOffers = 9;
    for (uint64_t seed = 0; seed < 100; ++seed) {
      std::mt19937_64 random(seed);
      // Paths in a tree whose nodes each have one later reader.
      std::vector<size_t> readers(12);
      for (size_t n = 0; n < readers.size(); ++n) readers[n] = n + 1 + random() % 3;
      std::vector<Offer> offers(kOffers);
      std::vector<double> gains;
      for (Offer& offer : offers) {
        for (size_t n = random() % readers.size(), left = 2 + random() % 3; left > 0 && n < readers.size();
             --left)
          offer.members.push_back(std::exchange(n, readers[n]));
        gains.push_back(static_cast<double>(random() % 10));
      }
      std::ranges::stable_sort(offers, {}, [](const Offer& offer) { return offer.members.back(); });
      const auto gain_of = [&](std::bitset<kOffers> taken) {
        std::set<size_t> covered;
        double gain = 0;
        for (size_t o = 0; o < kOffers; ++o) {
          if (!taken[o]) continue;
          gain += gains[o];
          for (const size_t member : offers[o].members) {
            if (!covered.insert(member).second) return -1.0;
          }
        }
        return gain;
      };
      double most = 0;
      for (size_t taken = 0; taken < 1U << kOffers; ++taken) most = std::max(most, gain_of(taken));
      std::bitset<kOffers> cover;
      for (const size_t o : best_cover(offers, gains)) cover.set(o);
      QCOMPARE(gain_of(cover), most);
    }
  }

  void an_image_that_is_turned_into_tokens_keeps_its_rows() {
    const std::string graph =
        input("x", {1, 3, 30}) + floats("w", {40, 3, 3}, Constant::seeded(360, 1).floats()) +
        floats("scale", {40}, std::vector<float>(40, 2)) + node("Conv", {"x", "w"}, "image") +
        node("Transpose", {"image"}, "tokens", {list("perm", {0, 2, 1})}) +
        node("LayerNormalization", {"tokens", "scale"}, "normal") +
        floats("down", {40, 40}, Constant::seeded(1600, 2).floats()) +
        node("MatMul", {"normal", "down"}, "y");
    const Partition model = load_workload(onnx_.model_of(graph), example_gpu());
    QCOMPARE(model.tasks.size(), 3);
    for (const Task& task : model.tasks) QCOMPARE(task.computation.output().shape.back().largest(), 40);
    QVERIFY(error_against_unjoined(graph, {drawn({1, 3, 30}, 1)}) < 1e-5);
  }

  void tokens_that_are_turned_into_an_image_keep_their_rows() {
    const std::string graph =
        input("x", {1, 30, 40}) + floats("w", {40, 1, 3}, Constant::seeded(120, 1).floats()) +
        node("Transpose", {"x"}, "turned", {list("perm", {0, 2, 1})}) + node("Exp", {"turned"}, "image") +
        node("Conv", {"image", "w"}, "mixed", {whole("group", 40), list("pads", {1, 1})}) +
        node("Add", {"mixed", "image"}, "y");
    const Partition model = onnx_.partition_of(graph);
    QCOMPARE(model.tasks.size(), 2);
    QCOMPARE(model.tasks.front().computation.output().shape.size(), 1);  // Nothing is transposed.
    QVERIFY(error_against_unjoined(graph, {drawn({1, 30, 40}, 1)}) < 1e-5);
  }

  void the_parts_of_a_concatenation_are_computed_inside_it() {
    const std::string graph = input("x", {2, 6}) + integers("zero", {1}, {0}) + integers("two", {1}, {2}) +
                              integers("six", {1}, {6}) + integers("one", {1}, {1}) +
                              node("Slice", {"x", "zero", "two", "one"}, "front") +
                              node("Slice", {"x", "two", "six", "one"}, "back") +
                              node("Neg", {"back"}, "turned") +
                              node("Concat", {"turned", "front"}, "y", {whole("axis", 1)});
    QCOMPARE(onnx_.partition_of(graph).graph.nodes.size(), 1);
    QCOMPARE(onnx_.output_of(graph, {tensor_of({2, 6}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12})}).floats(),
             (std::vector<float>{-3, -4, -5, -6, 1, 2, -9, -10, -11, -12, 7, 8}));
  }

  void padding_around_an_inlined_slice_is_not_the_rest_of_its_source() {
    const std::string graph = input("x", {6}) + integers("from", {1}, {2}) + integers("to", {1}, {4}) +
                              integers("pads", {2}, {1, 2}) + floats("fill", {}, {9}) +
                              node("Slice", {"x", "from", "to"}, "middle") +
                              node("Exp", {"middle"}, "power") + node("Pad", {"power", "pads", "fill"}, "y");
    QCOMPARE(onnx_.partition_of(graph).graph.nodes.size(), 1);
    QCOMPARE(onnx_.output_of(graph, {tensor_of({6}, {1, 2, 0, 0, 5, 6})}).floats(),
             (std::vector<float>{9, 1, 1, 9, 9}));
  }
};

QTEST_GUILESS_MAIN(ChainsTest)
#include "chains_test.moc"
