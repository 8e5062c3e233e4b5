// Which kernels join into chains, and random schedules of those chains against the reference.

#include <fmt/format.h>

#include <bitset>

#include "engine/backend/backend.h"
#include "engine/backend/layout.h"
#include "engine/graph/offers.h"
#include "engine/loops/print.h"
#include "engine/schedule/hidden.h"
#include "engine/schedule/structure.h"
#include "engine/search/prior_optimum.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/chain.h"
#include "engine/tensor/reference.h"
#include "tests/support/chain_cases.h"
#include "tests/support/cuda_on_host.h"
#include "tests/support/nest_walker.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/typed_tasks.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;

namespace {

Partition partition_of_text(const std::string& text, const Target& target = example_cpu()) {
  const QTemporaryDir folder;
  write_file(path_in(folder, "chain.rnl"), text);
  return load_workload({path_in(folder, "chain.rnl")}, target);
}

constexpr const char* kCausal = "where(j <= i, dot[h, i, j], -inf)";

Computation layers_as_chain(const std::string& text) { return as_chain(partition_of_text(text).graph); }

std::string bottleneck(int height, int width, int wide, int stride, const char* last) {
  return fmt::format(R"(input x[{0}, {1}, 5]
const first[3, 3, 5, {2}], taps[3, 3, {2}], down[{2}, 11]
wide[h < {0}, w < {1}, k] = relu(sum(r, s, c; (x[h + r - 1, w + s - 1, c] else 0) * first[r, s, c, k]))
mixed[h < {3}, w < {4}, k] = sum(r, s; (wide[h * {5} + r - 1, w * {5} + s - 1, k] else 0) * taps[r, s, k])
{6})",
                     height, width, wide, (height - 1) / stride + 1, (width - 1) / stride + 1, stride, last);
}

std::string widened_and_halved(int side, const char* outputs) {
  return fmt::format(R"(input x[{0}, {0}, 16]
const up[16, 96], taps[3, 3, 96]
wide[h, w, k] = relu(sum(c; x[h, w, c] * up[c, k]))
mixed[h < {1}, w < {1}, k] = sum(r, s; (wide[2 * h + r - 1, 2 * w + s - 1, k] else 0) * taps[r, s, k])
output {2})",
                     side, side / 2, outputs);
}

std::string gated(const char* rows, int depth, int width) {
  return fmt::format(R"(size M = {0}
input x[M, {1}]
const gate_weights[{1}, {2}], weights[{1}, {2}]
gate[m, n] = relu(sum(k; x[m, k] * gate_weights[k, n]))
y[m, n] = sum(k; x[m, k] * weights[k, n]) * gate[m, n])",
                     rows, depth, width);
}

Target cpu_with_bfloat16() {
  Target target = example_cpu();
  target.cpu.threads = 2;
  target.cpu.extensions = {"avx512_bf16"};
  return target;
}

std::string fault_in_random_schedules(const Computation& computation, uint64_t seed) {
  std::mt19937_64 random(seed);
  Target target = example_cpu();
  target.cpu.isa = host_instruction_sets()[seed % host_instruction_sets().size()];
  const std::unique_ptr<Device> device = open_device(probe_host_cpu(2));
  const SearchSpace space(computation, target, false);
  if (!space[0].sketch().name.starts_with("fused")) return "it is no chain:\n" + to_string(computation);
  for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
    const LoopNest nest = space.concrete_nest(space.random_schedule(sketch, random).value());
    const KernelImage image = compile(nest, target);
    for (const SizeValues& sizes : computation.sizes().empty()
                                       ? std::vector<SizeValues>(1)
                                       : sizes_to_check(computation.sizes(), random)) {
      const KernelImage sized = image.at(sizes);
      const auto run = [&](std::span<void* const> parameters) {
        const std::unique_ptr<Kernel> kernel = device->load(sized);
        kernel->prepare(parameters);
        kernel->run(parameters);
      };
      const std::string fault = fault_of_kernel(at_sizes(computation, sizes), sized, run, sizes.empty());
      if (!fault.empty())
        return fmt::format("seed {}, {}, at {}: {}\n{}{}", seed, space[sketch].sketch().name,
                           sizes_text(sizes), fault, to_string(computation), to_string(nest));
    }
  }
  return {};
}

uint64_t seeds() {
  return static_cast<uint64_t>(std::max(qEnvironmentVariableIntValue("RUNNEL_TEST_SEEDS"), 3));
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
  void attention_matches_the_reference_data() {
    QTest::addColumn<QString>("text");
    const std::map<std::string, std::string> texts{
        {"plain", attention("dot[h, i, j]", "19", "37")},
        {"biased", attention("dot[h, i, j] * 0.5 + bias[i, j]", "33")},
        {"causal", attention(kCausal, "53")},
        {"causal after a past",
         attention("dot[h, i, j] + where(j > i + 5, -inf, 0) + bias[i, j]", "21", "26")},
        {"one query", attention("dot[h, i, j]", "1", "37", 24)},
        {"range", attention("dot[h, i, j] + bias[i, j]", "0..35", "1..41")},
        {"causal range", attention(kCausal, "1..40")}};
    for (const auto& [name, text] : texts) QTest::newRow(name.c_str()) << text.c_str();
  }
  void attention_matches_the_reference() {
    QFETCH(const QString, text);
    const Partition model = partition_of_text(text.toStdString());
    QCOMPARE(model.graph.nodes.size(), 1);
    for (uint64_t seed = 0; seed < seeds(); ++seed) {
      const std::string fault = fault_in_random_schedules(model.tasks.front().computation, seed);
      QVERIFY2(fault.empty(), fault.c_str());
    }
  }

  void layers_match_the_reference_data() {
    QTest::addColumn<QString>("last");
    QTest::newRow("depthwise") << "";
    QTest::newRow("projection") << "y[h, w, c] = sum(k; mixed[h, w, k] * down[k, c])";
    QTest::newRow("pool")
        << "y[h < 2, w < 3, k] = max(r < 3, s < 2; (mixed[h + r - 1, 2 * w - s, k] else -inf))";
    QTest::newRow("norm") << "power[h, w] = mean(k; mixed[h, w, k]^2)\n"
                             "y[h, w, c] = sum(k; mixed[h, w, k] * down[k, c]) * rsqrt(power[h, w] + 1)";
  }
  void layers_match_the_reference() {
    QFETCH(const QString, last);
    for (uint64_t seed = 0; seed < seeds(); ++seed) {
      const auto number = static_cast<int>(seed % 12);
      const Computation chain = layers_as_chain(
          bottleneck(5 + number, 17 - number, 35 - 2 * number, 1 + number % 2, qPrintable(last)));
      const std::string fault = fault_in_random_schedules(chain, seed);
      QVERIFY2(fault.empty(), fault.c_str());
    }
  }

  void each_way_to_cut_a_chain_is_a_sketch() {
    const SearchSpace space(
        layers_as_chain(bottleneck(9, 9, 16, 1, "y[h, w, c] = sum(k; mixed[h, w, k] * down[k, c])")),
        example_cpu(), false);
    std::map<std::string, size_t> regions;
    for (size_t s = 0; s < space.sketch_count(); ++s)
      regions[space[s].sketch().name] = space[s].nest().compute.size();
    QCOMPARE(regions, (std::map<std::string, size_t>{
                          {"fused", 1}, {"cut_after_wide", 2}, {"cut_after_mixed", 2}, {"unfused", 3}}));
  }

  void only_what_cannot_change_a_result_is_hidden() {
    const auto reach_of = [](const std::string& text) {
      const std::optional<HiddenPart> hidden =
          hidden_part(partition_of_text(text).tasks.front().computation.stages);
      return hidden ? hidden->reach : -1;
    };
    QCOMPARE(reach_of(attention(kCausal)), 0);
    QCOMPARE(reach_of(attention("where(i + 3 < j, -inf, dot[h, i, j]) + bias[i, j]")), 3);
    QCOMPARE(reach_of(attention("dot[h, i, j] + where(j > i, -3e38, 0)")), 0);
    QCOMPARE(reach_of(attention("dot[h, i, j] + where(j >= i, -inf, 0)")), 0);
    // Under a finite mask, a row that sees no key weighs them all alike.
    for (const char* score :
         {"dot[h, i, j] + where(j >= i, -3e38, 0)", "where(j > i - 2, -3e38, dot[h, i, j])",
          "where(j > i, -3e38, where(i < 2, -3e38, dot[h, i, j]))"})
      QCOMPARE(reach_of(attention(score)), -1);
    for (const char* score : {"dot[h, i, j] + where(j > i, -3e38, 0) + bias[i, j]",
                              "where(j <= i, dot[h, i, j], -100)", "where(j != i + 1, dot[h, i, j], -inf)",
                              "where(j <= 2 * i, dot[h, i, j], -inf)", "where(j < 4, dot[h, i, j], -inf)"})
      QCOMPARE(reach_of(attention(score)), -1);
    const QString smoothed =
        QString::fromStdString(attention(kCausal)).replace("/ total[h, i]", "/ total[h, i] + 0.01");
    QCOMPARE(reach_of(smoothed.toStdString()), -1);
  }

  void hidden_scores_are_never_computed() {
    const auto products_in = [](const std::string& score) {
      const SearchSpace space(partition_of_text(attention(score, "96", "L", 2)).tasks.front().computation,
                              example_cpu(), false);
      const std::string first = space.computation().stages.front().target.tensor;
      return walk(space.concrete_nest(space.default_schedule())).at(first + ".update").executions;
    };
    // Two work items take 48 queries each.
    QCOMPARE(products_in("dot[h, i, j]"), 2 * 2 * 96 * 96);
    QCOMPARE(products_in(kCausal), 2 * 2 * 48 * (48 + 96));
  }

  void the_roofline_leaves_them_out_too() {
    const auto share_of = [](const char* queries, const char* keys) {
      const Partition model = partition_of_text(attention(kCausal, queries, keys));
      return generate_sketches(model.tasks.front().computation, example_cpu()).front().arithmetic_share;
    };
    QCOMPARE(share_of("20", "20"), 210.0 / 400);
    QCOMPARE(share_of("20", "40"), 210.0 / 800);
    QCOMPARE(share_of("40", "20"), 610.0 / 800);
  }

  void the_memory_of_attention_grows_with_its_length() {
    const auto bytes_at = [](const char* length) {
      const Partition model = partition_of_text(attention("dot[h, i, j]", length));
      const SearchSpace space(model.tasks.front().computation, example_cpu(), false);
      for (size_t s = 0; s < space.sketch_count(); ++s)
        ensure(space[s].nest().compute.size() == 1, "scores are stored");
      return describe_kernel(space.concrete_nest(space.default_schedule())).scratch_bytes;
    };
    QVERIFY(bytes_at("8192") <= 2 * bytes_at("4096"));
  }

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
    QCOMPARE(fault_in_random_schedules(model.tasks.front().computation, 0), "");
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
    QCOMPARE(partition_of_text(gated("128", 1024, 4096)).graph.nodes.size(), 2);
    QCOMPARE(partition_of_text(gated("4096", 8, 256)).graph.nodes.size(), 1);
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
    write_file(path_in(folder, "gate.rnl"), gated("1..4096", 8, 256));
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

  void a_gate_and_its_partner_match_the_reference() {
    for (uint64_t seed = 0; seed < seeds(); ++seed)
      QCOMPARE(fault_in_random_schedules(layers_as_chain(gated(seed % 2 == 0 ? "19" : "1..19", 9, 37)), seed),
               "");
  }

  // The instruction takes the blocks' scales out of the sum, and they are boxes too.
  void a_product_that_quantises_its_input_matches_the_reference() {
    const std::string weights = Constant::seeded(int64_t{24} * 96, 1, DataType::Uint8).tensor().bytes;
    const Partition model =
        onnx_.partition_of(input("x", {10, 72}) + constant("w", {{24, 3, 32}, DataType::Uint8, weights}) +
                           constant("s", drawn({24, 3}, 2)) +
                           node("com.microsoft.MatMulNBits", {"x", "w", "s"}, "y",
                                {whole("K", 72), whole("N", 24), whole("bits", 8), whole("block_size", 32),
                                 whole("accuracy_level", 4)}));
    // The graph joins nothing across the rounding.
    QVERIFY(model.graph.nodes.size() >= 3);
    for (uint64_t seed = 0; seed < 2 * seeds(); ++seed) {
      const std::string fault = fault_in_random_schedules(as_chain(model.graph), seed);
      QVERIFY2(fault.empty(), fault.c_str());
    }
  }

  // The result is large enough to be prefetched, and its residual lies where the first product did.
  void a_residual_from_inside_the_chain_matches_the_reference() {
    const Computation chain = layers_as_chain(R"(input x[512, 3]
const first[3, 64], second[64, 64]
wide[m, n] = sum(k; x[m, k] * first[k, n])
power[m] = mean(n; wide[m, n]^2)
normal[m, n] = wide[m, n] * rsqrt(power[m] + 1)
y[m, n] = sum(k; normal[m, k] * second[k, n]) + normal[m, n])");
    QCOMPARE(fault_in_random_schedules(chain, 0), "");
  }

  void a_gpu_block_computes_its_own_panel_of_a_window() {
    std::vector<std::string> sources;
    std::vector<std::pair<Computation, KernelImage>> kernels;
    for (uint64_t seed = 0; seed < 2 * seeds(); ++seed) {
      const Computation chain = layers_as_chain(fmt::format(
          R"(input x[{0}, 11, {2}]
const taps[3, 3, {2}], down[{2}, 13]
mixed[h < {0}, w < 6, k] = exp({1})
y[h, w, c] = sum(k; mixed[h, w, k] * down[k, c]))",
          5 + seed % 4,
          seed % 3 == 0 ? "max(r < 3, s < 2; (x[h + r - 1, 2 * w - s, k] else -inf))"
                        : "sum(r, s; (x[h + r - 1, 2 * w + s - 1, k] else 0) * taps[r, s, k]) / 8",
          17 + seed % 5));
      const SearchSpace space(chain, example_gpu(), false);
      std::mt19937_64 random(seed);
      for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
        const bool is_fused = space[sketch].sketch().name == "fused";
        if (!is_fused && sketch != seed % space.sketch_count()) continue;
        const LoopNest nest = space.concrete_nest(space.random_schedule(sketch, random).value());
        QCOMPARE(nest.compute.size() == 1, is_fused);
        sources.push_back(source_of(nest, example_gpu()));
        kernels.emplace_back(chain, describe_kernel(nest));
      }
    }
    QVERIFY(std::ranges::count_if(kernels, [](const auto& kernel) {
              return kernel.second.compute.size() == 1;
            }) == 2 * static_cast<int64_t>(seeds()));
    const CudaOnHost host(sources);
    for (size_t k = 0; k < kernels.size(); ++k) {
      const auto& [chain, image] = kernels[k];
      const std::string fault = fault_of_kernel(
          chain, image,
          [&, &image = image](std::span<void* const> parameters) {
            for (const auto& launches : {image.prepare, image.compute})
              host.run(k, launches, parameters, k % 2 == 0 ? ThreadOrder::Forward : ThreadOrder::Backward);
          },
          true);
      QVERIFY2(fault.empty(), (fault + "\n" + sources[k]).c_str());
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
