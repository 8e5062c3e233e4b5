// The GPU's sketches for products, with each matrix instruction and without one, on the warp emulator.

#include <fmt/format.h>

#include <QTemporaryDir>
#include <QTest>

#include "engine/backend/backend.h"
#include "engine/backend/cuda/nvrtc.h"
#include "engine/backend/layout.h"
#include "engine/io/workload.h"
#include "engine/loops/print.h"
#include "engine/search/space.h"
#include "engine/support/files.h"
#include "engine/support/process.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/chain.h"
#include "engine/tensor/compose.h"
#include "engine/tensor/operators.h"
#include "tests/support/chain_cases.h"
#include "tests/support/cuda_on_host.h"
#include "tests/support/testing.h"
#include "tests/support/typed_chains.h"
#include "tests/support/warp_emulator.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

/// No GPU has it. The emulator takes its meaning from its name.
MatrixInstruction made_up_row() {
  return {.name = "made_up_shorts",
          .isa = "sm_80",
          .extension = "",
          .x = DataType::Int16,
          .w = DataType::Int16,
          .sum = DataType::Int32,
          .rows = 16,
          .steps = 2,
          .group = 8,
          .fragment = Fragment::Warp,
          .cost = 1,
          .intrinsic = "m16n8k16.row.col.s32.s16.s16.s32"};
}

bool is_real(const MatrixInstruction* row) { return row == nullptr || row->name != made_up_row().name; }

struct Case {
  Computation computation;
  std::string sketch, source;
  KernelImage image;
};

Case case_of(const SearchSpace& space, const Schedule& schedule) {
  const LoopNest nest = space.concrete_nest(schedule);
  return {space.computation(), space[schedule.sketch].sketch().name, source_of(nest, example_gpu()),
          describe_kernel(nest)};
}

/// For each case, its first fault in either order of the threads.
std::vector<std::string> faults_on_host(const std::vector<Case>& cases) {
  std::vector<std::string> sources(cases.size());
  std::ranges::transform(cases, sources.begin(), &Case::source);
  const CudaOnHost host(sources);
  std::vector<std::string> faults(cases.size());
  for (size_t c = 0; c < cases.size(); ++c) {
    std::mt19937_64 random(c);
    const NamedSizes ranges = cases[c].computation.sizes();
    for (const SizeValues& sizes :
         ranges.empty() ? std::vector<SizeValues>(1) : sizes_to_check(ranges, random)) {
      const KernelImage image = cases[c].image.at(sizes);
      for (const ThreadOrder order : {ThreadOrder::Forward, ThreadOrder::Backward}) {
        const auto run = [&](std::span<void* const> parameters) {
          host.run(c, image.prepare, parameters, order);
          host.run(c, image.compute, parameters, order);
        };
        faults[c] += fault_of_kernel(at_sizes(cases[c].computation, sizes), image, run, ranges.empty());
      }
    }
  }
  return faults;
}

/// The first fault among the cases, with what is needed to understand it.
std::string first_fault(const std::vector<Case>& cases) {
  const std::vector<std::string> faults = faults_on_host(cases);
  for (size_t c = 0; c < cases.size(); ++c) {
    if (!faults[c].empty())
      return fmt::format("{}: {}\n{}{}", cases[c].sketch, faults[c], to_string(cases[c].computation),
                         cases[c].source);
  }
  return {};
}

/// A depthwise layer or a pool, and then a 1x1 convolution in the types of the instruction, or in float32.
Computation window_and_product(const MatrixInstruction* row, const Shape& image, bool pools,
                               bool channels_last) {
  using namespace operators;
  const bool rounds = row != nullptr && row->x == DataType::Tf32;
  const DataType x = row == nullptr || rounds ? DataType::Float32 : row->x;
  const Window three{3, 2, 1, 1, 1};
  Computation window = pools ? pool(image, {three, three}, Pooling::Max)
                             : convolution(image, image[1], {three, three}, image[1]);
  for (Tensor& tensor : window.tensors) tensor.type = x;
  Computation product = convolution(window.output().shape, 13, {Window{}, Window{}});
  product.tensor("x").type = x;
  product.tensor("w").type = row == nullptr ? x : row->w;
  product.tensor("w").role = Role::Constant;
  product.tensor("y").type = is_integer(x) ? DataType::Int32 : x;
  Value& term = product.stages.front().term;
  if (rounds) term = Value::cast(DataType::Tf32, term[0]) * term[1];
  for (Computation* layer : {&window, &product}) {
    for (const char* name : {"x", "y"}) {
      if (channels_last) permute_tensor(*layer, name, {0, 2, 3, 1});
    }
  }
  const std::vector<std::optional<size_t>> arguments(window.arguments().size());
  return canonicalize(chain_of({{window, "window", arguments}, {product, "y", {0, {}}}}).value());
}

template <class Kind>
ptrdiff_t steps_in(const Sketch& sketch) {
  return std::ranges::count_if(sketch.steps,
                               [](const Step& step) { return std::holds_alternative<Kind>(step); });
}

/// The default schedule, with some knobs set otherwise.
Case default_case(const std::string& workload, const std::map<std::string, int64_t>& changes = {}) {
  const SearchSpace space(operator_task(workload), example_gpu(), false);
  std::map<std::string, int64_t> knobs = space.named_knobs(space.default_schedule());
  for (const auto& [name, value] : changes) knobs.at(name) = value;
  return case_of(space, space.find(space[0].sketch().name, knobs).value());
}

/// Prints, for each instruction and matrix, where CuTe puts each thread's elements, counted down the columns.
/// It holds B as 8 by depth. For `ldmatrix` it prints where in the named rows each element comes from.
constexpr std::string_view kCuteProgram = R"(
#include <cstdio>
#include <cute/tensor.hpp>
using namespace cute;
template <class Layout> void list(Layout layout, int step = 1) {
  for (int lane = 0; lane < 32; ++lane)
    for (int at = 0; at < size<1>(layout); at += step) std::printf("%d ", int(layout(lane, at)) / step);
}
template <class Op> void mma() {
  list(typename MMA_Traits<Op>::ALayout{}), list(typename MMA_Traits<Op>::BLayout{}), list(typename MMA_Traits<Op>::CLayout{});
}
template <class Op> void load() {
  using Traits = Copy_Traits<Op>;
  list(composition(right_inverse(select<1, 0>(typename Traits::SrcLayout{})), typename Traits::DstLayout{}), 16);
}
int main() {
  mma<SM80_16x8x16_F32F16F16F32_TN>(), mma<SM80_16x8x16_F32BF16BF16F32_TN>(), mma<SM80_16x8x8_F32TF32TF32F32_TN>();
  mma<SM80_16x8x32_S32S8S8S32_TN>(), mma<SM80_16x8x32_S32U8S8S32_TN>(), mma<SM80_16x8x32_S32S8U8S32_TN>();
  mma<SM80_16x8x32_S32U8U8S32_TN>(), load<SM75_U32x4_LDSM_N>(), load<SM75_U16x8_LDSM_T>();
})";

}  // namespace

class TensorCoresTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() {
    qunsetenv("LD_PRELOAD");  // The host compiler must not inherit the sanitizer.
    // Nothing points into the table yet.
    const_cast<std::vector<MatrixInstruction>&>(matrix_instructions()).push_back(made_up_row());
  }

  void random_schedules_match_the_reference_data() {
    QTest::addColumn<int>("position");
    QTest::newRow("float32") << -1;
    for (int position = 0; const MatrixInstruction* row : matrix_instructions_of(example_gpu()))
      QTest::newRow(row->name.c_str()) << position++;
  }
  void random_schedules_match_the_reference() {
    QFETCH(const int, position);
    const MatrixInstruction* row = position < 0 ? nullptr : matrix_instructions_of(example_gpu())[position];
    std::vector<Case> cases;
    for (int seed = 0; seed < std::max(qEnvironmentVariableIntValue("RUNNEL_TEST_SEEDS") / 20, 1); ++seed) {
      std::mt19937_64 random(100 * seed + position + 1);
      for (const Computation& computation : products_for_gpu(row, random)) {
        const SearchSpace space(computation, example_gpu(), false);
        for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
          const std::string& name = space[sketch].sketch().name;
          if (name.starts_with(row == nullptr ? "matrix_tiles" : "mma_tiles") || name == "warp_rows")
            cases.push_back(case_of(space, space.random_schedule(sketch, random).value()));
        }
      }
    }
    const std::string fault = first_fault(cases);
    QVERIFY2(fault.empty(), fault.c_str());
    for (const char* variant : {"_copied", "_split"})
      QVERIFY2(std::ranges::any_of(
                   cases, [&](const Case& each) { return each.sketch.find(variant) != std::string::npos; }),
               variant);
    QVERIFY(row == nullptr || std::ranges::count_if(cases, [&](const Case& each) {
                                return each.source.find(row->intrinsic) != std::string::npos;
                              }) >= 10);
  }

  void a_panel_computes_its_producer_data() { random_schedules_match_the_reference_data(); }
  void a_panel_computes_its_producer() {
    QFETCH(const int, position);
    const MatrixInstruction* row = position < 0 ? nullptr : matrix_instructions_of(example_gpu())[position];
    const Size side(Formula::size("side", {1, 9}));
    std::mt19937_64 random(position + 1);
    std::vector<Case> cases;
    for (const Shape& image : {Shape{1, 256, 5, 7}, Shape{2, 19, 7, 11}, Shape{1, 24, side, 9}}) {
      const bool pools = random() % 3 == 0, channels_last = random() % 3 != 0;
      const SearchSpace space(window_and_product(row, image, pools, channels_last), example_gpu(), false);
      QCOMPARE(space.concrete_nest(space.random_schedule(space.sketch_named("fused").value(), random).value())
                   .compute.size(),
               1);
      for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
        if (!space[sketch].sketch().name.starts_with("fused")) continue;
        cases.push_back(case_of(space, space.random_schedule(sketch, random).value()));
        if (row != nullptr) VERIFY_CONTAINS(cases.back().source.c_str(), row->intrinsic.c_str());
      }
    }
    QCOMPARE(cases[1].sketch, "fused_split_2");
    const std::string fault = first_fault(cases);
    QVERIFY2(fault.empty(), fault.c_str());
    if (is_real(row) && why_cuda_cannot_compile(80).empty())
      QVERIFY(!compile_cuda(cases.back().source, 80).bytes.empty());
  }

  // The tests above run the made-up row as they run the others.
  void a_new_row_gets_chains_and_ranges() {
    const std::map<std::string, Computation> chains = typed_chains({DataType::Int16, DataType::Int16});
    std::mt19937_64 random(0);
    std::vector<Case> cases;
    for (const auto& [name, sketch] : {std::pair{"layers over a range", "fused"},
                                       {"before windows over a range", "mma_tiles"},
                                       {"attention over a range", "mma_tiles"}}) {
      const SearchSpace space(chains.at(name), example_gpu(), false);
      const size_t position = space.sketch_named(sketch).value();
      QCOMPARE(steps_in<Tensorize>(space[position].sketch()), 2);
      cases.push_back(case_of(space, space.random_schedule(position, random).value()));
      QCOMPARE(cases.back().image.compute.size(), 2);
      VERIFY_CONTAINS(cases.back().source.c_str(), made_up_row().intrinsic.c_str());
    }
    const std::string fault = first_fault(cases);
    QVERIFY2(fault.empty(), fault.c_str());
  }

  // So the parts of a range can share one copy of the weights, and still choose their own tiles.
  void no_knob_changes_how_weights_are_packed() {
    for (const char* workload : {"dense:m=40,n=70,k=300", "dense:m=40,n=70,k=300,type=float16"}) {
      const SearchSpace space(operator_task(workload), example_gpu(), false);
      QCOMPARE(std::ranges::count(space[0].nest().buffers, Scope::Packed, &Buffer::scope), 1);
      QVERIFY(space[0].layout_knobs().empty());
    }
  }

  void each_product_of_a_chain_is_tiled() {
    std::map<std::string, Computation> chains = awkward_chains();
    Computation& halves = chains["float16"] = chains.at("attention");
    for (Tensor& tensor : halves.tensors) tensor.type = DataType::Float16;
    std::mt19937_64 random(0);
    std::vector<Case> cases;
    for (const auto& [name, chain] : chains) {
      const SearchSpace space(chain, example_gpu(), false);
      if (name != "norm" && name != "depthwise_projection")
        QCOMPARE(steps_in<Pipeline>(space[0].sketch()), 2);
      QCOMPARE(steps_in<Tensorize>(space[0].sketch()), name == "float16" ? 2 : 0);
      for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch)
        cases.push_back(case_of(space, space.random_schedule(sketch, random).value()));
    }
    const std::string fault = first_fault(cases);
    QVERIFY2(fault.empty(), fault.c_str());
  }

  // A copy of the values would make the 37 keys up to 40, and the panel would compute scores past their end.
  void a_copy_does_not_lengthen_a_sum_whose_other_operand_is_computed() {
    for (const Sketch& sketch : generate_sketches(awkward_chains().at("attention"), example_gpu())) {
      if (sketch.name.starts_with("fused")) QVERIFY(!sketch.restated.value().has_tensor("v_copy"));
    }
  }

  void a_wrong_layout_or_a_missing_wait_is_caught() {
    // The last of the 9 panels lies where the sums are merged.
    const Case whole = default_case("matmul:m=48,n=40,k=288,type=float16",
                                    {{"k_panel", 2}, {"k_slices", 1}, {"pipeline_stages", 4}});
    std::vector<Case> cases{whole};
    const auto spoil = [&](const std::string& right, const std::string& wrong, size_t least) {
      const size_t before = cases.size();
      for (size_t at = whole.source.find("__global__");
           (at = whole.source.find(right, at + 1)) != std::string::npos;) {
        cases.emplace_back(whole).source.replace(at, right.size(), wrong);
        cases.back().sketch = whole.source.substr(at - 60, 120);
      }
      return cases.size() - before >= least;
    };
    QVERIFY(spoil("__syncthreads();", "", 3));
    QVERIFY(spoil("end_copies();", "", 2));
    QVERIFY(spoil("finish_copies<2>();", "finish_copies<3>();", 1));
    QVERIFY(spoil("\".trans\"", "\"\"", 1));

    QVERIFY(spoil("const int lane = ", "const int lane = 8 ^ ", 1));
    QVERIFY(spoil(" ^ ", " | ", 4));
    QVERIFY(spoil("f16.f16", "bf16.bf16", 1));
    const std::vector<std::string> faults = faults_on_host(cases);
    QCOMPARE(faults.front(), "");
    std::string missed;
    for (size_t c = 1; c < cases.size(); ++c) missed += faults[c].empty() ? cases[c].sketch + "\n\n" : "";
    QVERIFY2(missed.empty(), missed.c_str());
  }

  void the_emulator_has_the_layouts_of_cute() {
    if (!std::filesystem::exists(RUNNEL_CUTLASS)) QSKIP("./dev test installs CuTe if there is micromamba");
    const std::string cuda = RUNNEL_CUDA_HEADERS;
    if (!std::filesystem::exists(cuda + "/cuda_runtime_api.h"))
      QSKIP("CuTe needs the CUDA Toolkit's headers");
    const QTemporaryDir folder;
    const std::filesystem::path source = path_in(folder, "layouts.cpp"), program = path_in(folder, "layouts");
    write_file(source, kCuteProgram);
    run_tool({RUNNEL_HOST_COMPILER, "-std=c++17", "-w", "-I", RUNNEL_CUTLASS, "-I", cuda, "-I",
              cuda + "/cccl", source, "-o", program},
             300);

    std::string ours;
    const auto list = [&](int elements, const std::function<int(int, int)>& position) {
      for (int at = 0; at < kWarpSize * elements; ++at)
        ours += fmt::format("{} ", position(at / elements, at % elements));
    };
    for (const MatrixInstruction* row : matrix_instructions_of(example_gpu())) {
      if (!is_real(row)) continue;
      const int depth = row->steps * row->group;
      for (const char matrix : {'a', 'b', 'c'}) {
        list(matrix == 'a'   ? depth / 2
             : matrix == 'b' ? depth / 4
                             : 4,
             [&](int lane, int element) {
               const MatrixPlace place = place_in_fragment(matrix, depth, lane, element);
               return matrix == 'b' ? place.column + 8 * place.row : place.row + 16 * place.column;
             });
      }
    }
    for (const bool transposed : {false, true}) {
      list(8, [&](int lane, int element) {
        const MatrixPlace place = place_of_loaded(transposed, lane, element);
        return 8 * place.row + place.column;
      });
    }
    QCOMPARE(run_tool({program}), ours);
  }

  void each_instruction_compiles_without_spills() {
    if (const std::string reason = why_cuda_cannot_compile(80); !reason.empty()) QSKIP(reason.c_str());
    for (const MatrixInstruction* row : matrix_instructions_of(example_gpu())) {
      if (!is_real(row)) continue;
      const SearchSpace space(lone_instruction(*row), example_gpu(), false);
      const Cubin cubin = compile_cuda(case_of(space, space.default_schedule()).source, 80);
      VERIFY_CONTAINS(cubin.ptx.c_str(), ("mma.sync.aligned." + row->intrinsic).c_str());
      QCOMPARE(cubin.resources.spill_bytes, 0);
    }
  }

  void a_gpu_without_tensor_cores_multiplies_plainly_and_says_so() {
    const Target old = gpu_preset("rtx_2080_ti");
    const Partition halves = load_workload({"dense:m=32,n=32,k=64,type=float16"}, old);
    QCOMPARE(generate_sketches(halves.tasks.front().computation, old).front().name, "matrix_tiles");
    VERIFY_CONTAINS(precision_notice(Precision::Full, old, halves.tasks).c_str(), "some float16 products");
    VERIFY_CONTAINS(precision_notice(Precision::Tf32, old, {}).c_str(), "stay float32");
    QCOMPARE(precision_notice(Precision::Tf32, example_gpu(), halves.tasks), "");
    const Partition rounded = load_workload({"dense:m=32,n=32,k=64", {}, Precision::Tf32}, example_gpu());
    QCOMPARE(generate_sketches(rounded.tasks.front().computation, example_gpu()).front().name, "mma_tiles");
  }
};

QTEST_GUILESS_MAIN(TensorCoresTest)
#include "tensor_cores_test.moc"
