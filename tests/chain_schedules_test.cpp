// The sketches of chains, and random schedules of those against the reference.

#include <fmt/format.h>

#include "engine/backend/backend.h"
#include "engine/backend/layout.h"
#include "engine/loops/print.h"
#include "engine/schedule/hidden.h"
#include "engine/search/space.h"
#include "engine/target/host_cpu.h"
#include "tests/support/chain_cases.h"
#include "tests/support/cuda_on_host.h"
#include "tests/support/nest_walker.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/typed_tasks.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;

namespace {

Computation layers_as_chain(const std::string& text) { return as_chain(partition_of_text(text).graph); }

std::string bottleneck(int height, int width, int wide, int stride, const char* last) {
  return fmt::format(R"(input x[{0}, {1}, 5]
const first[3, 3, 5, {2}], taps[3, 3, {2}], down[{2}, 11]
wide[h < {0}, w < {1}, k] = relu(sum(r, s, c; (x[h + r - 1, w + s - 1, c] else 0) * first[r, s, c, k]))
mixed[h < {3}, w < {4}, k] = sum(r, s; (wide[h * {5} + r - 1, w * {5} + s - 1, k] else 0) * taps[r, s, k])
{6})",
                     height, width, wide, (height - 1) / stride + 1, (width - 1) / stride + 1, stride, last);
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

}  // namespace

class ChainSchedulesTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;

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

  void heads_that_share_their_keys_match_the_reference() {
    const Partition model =
        onnx_.partition_of(input("q", {2, 6, 17, 8}) + input("k", {2, 2, 17, 8}) + input("v", {2, 2, 17, 8}) +
                           node("Attention", {"q", "k", "v"}, "y", {whole("is_causal", 1)}));
    QCOMPARE(fault_in_random_schedules(model.tasks.front().computation, 0), "");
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

  void a_gate_and_its_partner_match_the_reference() {
    for (uint64_t seed = 0; seed < seeds(); ++seed)
      QCOMPARE(fault_in_random_schedules(
                   layers_as_chain(gated_products(seed % 2 == 0 ? "19" : "1..19", 9, 37)), seed),
               "");
  }

  // The instruction takes the blocks' scales out of the sum, and they are boxes too.
  void a_product_that_quantises_its_input_matches_the_reference() {
    const std::string weights = Constant::seeded(int64_t{24} * 96, 1, DataType::Uint8).tensor().bytes;
    const Partition model =
        onnx_.partition_of(input("x", {10, 72}) + constant("w", {{24, 3, 32}, DataType::Uint8, weights}) +
                           floats("s", {24, 3}, Constant::seeded(72, 2).floats()) +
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
};

QTEST_GUILESS_MAIN(ChainSchedulesTest)
#include "chain_schedules_test.moc"
