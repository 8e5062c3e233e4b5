// Every row of the table of matrix instructions: on this chip if it has the row, and else under qemu or by
// the row's plain meaning.

#include <fmt/format.h>

#include <QFileInfo>

#include "engine/deploy/export_library.h"
#include "engine/io/npy.h"
#include "engine/loops/print.h"
#include "engine/measure/runner.h"
#include "engine/schedule/structure.h"
#include "engine/search/space.h"
#include "engine/support/files.h"
#include "engine/target/host_cpu.h"
#include "sessions/exports/apply.h"
#include "tests/plain_instructions.h"
#include "tests/support/chain_cases.h"
#include "tests/support/models.h"
#include "tests/support/programs.h"
#include "tests/support/rounded_models.h"
#include "tests/support/testing.h"
#include "tests/support/typed_chains.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

QStringList emulator_flags() { return {"-cpu", "max", "-L", "/usr/aarch64-linux-gnu"}; }

bool can_emulate() { return is_installed("qemu-aarch64") && QFileInfo::exists(RUNNEL_AARCH64_WORKER); }

Target chip_with(const std::string& isa, const std::string& extension) {
  Target target = example_cpu();
  target.cpu.isa = isa;
  target.cpu.threads = 1;
  target.cpu.extensions = {extension};
  return target;
}

bool is_made_up(const MatrixInstruction& row) { return row.name.starts_with("made_up"); }

bool runs_here(const MatrixInstruction& row) {
  return !is_made_up(row) && std::ranges::count(host_instruction_sets(), row.isa) > 0 &&
         (row.extension.empty() || extension_of(row)->runs_here);
}

bool can_check(const MatrixInstruction& row) {
  return runs_here(row) || (row.isa == "neon" ? can_emulate() : probe_host_cpu().cpu.isa != "neon");
}

/// The stages that the row does in the sketch.
int products_by(const MatrixInstruction& row, const Sketch& sketch) {
  return static_cast<int>(std::ranges::count_if(sketch.steps, [&](const Step& step) {
    const auto* tensorize = std::get_if<Tensorize>(&step);
    return tensorize != nullptr && tensorize->instruction == &row;
  }));
}

const MatrixInstruction& row_named(const std::string& name) {
  return *std::ranges::find(matrix_instructions(), name, &MatrixInstruction::name);
}

Partition rounded_dense(const Target& target, Precision precision = Precision::Bfloat16) {
  return load_workload({"dense:m=21,n=37,k=70", {}, precision}, target);
}

std::vector<Computation> computations_for(const MatrixInstruction& row, std::mt19937_64& random) {
  if (row.w == DataType::Uint8)
    return {awkward_block_product(4, random), awkward_block_product(4, random),
            awkward_block_product(8, random)};
  std::vector<Computation> all;
  if (row.w != DataType::Normed8) all = awkward_products({row.x, row.w}, random);
  // A tolerance's products have blocks along their taps too.
  const Target chip = chip_with(row.isa, row.extension);
  for (const Rounding& rounding : roundings()) {
    if (!rounding.form || !rounding.serves(chip) || size_of(row.x) > 1 || rounding.form->rotations == 0)
      continue;
    const auto text =
        std::next(products_to_round().begin(), static_cast<int>(random() % products_to_round().size()));
    const Partition model = with_method(graph_of_text(text->second), rounding.name, chip);
    all.push_back(model.tasks[model.task_of_node.back()].computation);
  }
  if (row.x == DataType::Int16)
    std::ranges::copy(
        awkward_products({row.extension.empty() ? DataType::Uint8 : DataType::Int8, DataType::Int8}, random),
        std::back_inserter(all));
  if (row.x != DataType::Uint8 && is_integer(row.x)) all.push_back(awkward_block_product(4, random));
  if (row.x != DataType::Bfloat16) return all;
  all.push_back(rounded_dense(chip).tasks.front().computation);
  // A fast enough row also does float32 products, in parts.
  all.push_back(load_workload({"dense:m=21,n=67,k=70", {}}, chip).tasks.front().computation);
  return all;
}

}  // namespace

class MatrixTest : public QObject {
  Q_OBJECT

  std::unique_ptr<Device> device_ = open_device(probe_host_cpu(2));
  std::optional<Runner> emulated_;
  QTemporaryDir folder_;

  std::string fault_in_process(const Computation& computation, const KernelImage& image, bool must_vary) {
    return fault_of_kernel(
        computation, image,
        [&](std::span<void* const> parameters) {
          const std::unique_ptr<Kernel> kernel = device_->load(image);
          kernel->prepare(parameters);
          kernel->run(parameters);
        },
        must_vary);
  }

  std::string fault_under_qemu(const Computation& computation, const KernelImage& image) {
    if (!emulated_) {
      const auto link = std::make_shared<WorkerLink>(
          ("qemu-aarch64 " + emulator_flags().join(' ') + " '" RUNNEL_AARCH64_WORKER "'").toStdString());
      const Target target = link->start([] { return false; }).value().cpus.front();
      ensure(target.cpu.extensions == std::vector<std::string>{"dotprod", "i8mm", "bf16"},
             "the worker misses an extension");
      emulated_.emplace(target, [] { return false; }, WorkerLinks{link});
    }
    RunnerTask task{make_test_case(computation, false)};
    return emulated_->measure(task, {&image}, {.number = 1, .repeat = 1}).front().message;
  }

  std::string fault_of(const MatrixInstruction& row, const Computation& computation, const LoopNest& nest,
                       std::mt19937_64& random) {
    const Target target = chip_with(row.isa, row.extension), host = probe_host_cpu();
    const bool is_emulated = !runs_here(row) && row.isa == "neon";
    const KernelImage image =
        runs_here(row) || is_emulated
            ? compile(nest, target)
            : image_of(nest, backend_of(host).run_compiler(
                                 with_plain_instructions(compiler_input(nest, target)), host));
    const NamedSizes named = computation.sizes();
    for (const SizeValues& sizes :
         named.empty() ? std::vector<SizeValues>(1) : sizes_to_check(named, random)) {
      const Computation sized = at_sizes(computation, sizes);
      const std::string fault = is_emulated ? fault_under_qemu(sized, image.at(sizes))
                                            : fault_in_process(sized, image.at(sizes), sizes.empty());
      if (!fault.empty()) return fmt::format("{} {}", fault, sizes_text(sizes));
    }
    return "";
  }

  std::string fault_in_random_schedule(const MatrixInstruction& row, const Computation& computation,
                                       const Sketch& sketch, std::mt19937_64& random) {
    const SearchSpace space(computation, {sketch}, chip_with(row.isa, row.extension), false);
    const LoopNest nest = space.concrete_nest(space.random_schedule(0, random).value());
    const std::string fault = fault_of(row, computation, nest, random);
    return fault.empty() ? "" : fmt::format("{}\n{}{}", fault, to_string(computation), to_string(nest));
  }

 private slots:
  // Nothing points into the table yet.
  void initTestCase() {
    std::ranges::copy(made_up_rows(),
                      std::back_inserter(const_cast<std::vector<MatrixInstruction>&>(matrix_instructions())));
  }

  void random_schedules_match_the_reference_data() {
    QTest::addColumn<size_t>("position");
    for (size_t position = 0; position < matrix_instructions().size(); ++position) {
      const MatrixInstruction& row = matrix_instructions()[position];
      if (row.fragment == Fragment::Warp) continue;  // tensor_cores_test has those.
      QTest::newRow(
          fmt::format("{} of {} by {}, {}", row.name, facts_of(row.x).name, facts_of(row.w).name, row.isa)
              .c_str())
          << position;
    }
  }

  void random_schedules_match_the_reference() {
    QFETCH(const size_t, position);
    const MatrixInstruction& row = matrix_instructions()[position];
    const Target target = chip_with(row.isa, row.extension);
    if (!can_check(row)) QSKIP("it needs qemu-user and ./dev worker aarch64, or an x86 chip");
    int checked = 0;
    for (uint64_t seed = 0; seed < 4; ++seed) {
      std::mt19937_64 random(100 * position + seed);
      for (const Computation& computation : computations_for(row, random)) {
        const SearchSpace space(computation, target, false);
        for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
          if (!instructions_in(space[sketch].nest().compute.back().body).contains(&row)) continue;
          const LoopNest nest = space.concrete_nest(space.random_schedule(sketch, random).value());
          const std::string fault = fault_of(row, computation, nest, random);
          QVERIFY2(
              fault.empty(),
              fmt::format("seed {}: {}\n{}{}", seed, fault, to_string(computation), to_string(nest)).c_str());
          if (checked++ == 0 && !is_made_up(row))
            QVERIFY(source_of(nest, target, 1).find(row.name + "\t") != std::string::npos);
        }
      }
    }
    QVERIFY2(checked >= 3, std::to_string(checked).c_str());
  }

  void chains_and_ranges_match_the_reference_data() { random_schedules_match_the_reference_data(); }

  // Each row takes a third of the cases in turn, and all of them with more seeds.
  void chains_and_ranges_match_the_reference() {
    QFETCH(const size_t, position);
    const MatrixInstruction& row = matrix_instructions()[position];
    if (!can_check(row)) QSKIP("it needs qemu-user and ./dev worker aarch64, or an x86 chip");
    if (row.fragment == Fragment::ShortLanes) QSKIP("only short blocks fit it");
    const Target target = chip_with(row.isa, row.extension);
    if (row.name == "usdot" || row.name == "bfdot")
      QSKIP("products of several rows take a matrix of its chip's");
    const auto seeds = static_cast<size_t>(std::max(qEnvironmentVariableIntValue("RUNNEL_TEST_SEEDS"), 1));
    int checked = 0;
    for (size_t seed = 0; seed < seeds; ++seed) {
      std::mt19937_64 random(100 * position + seed);
      for (size_t turn = position + seed; const auto& [name, chain] : typed_chains({row.x, row.w})) {
        std::vector<Sketch> sketches = generate_sketches(chain, target);
        std::erase_if(sketches, [&](const Sketch& sketch) { return products_by(row, sketch) == 0; });
        if (sketches.empty() || (turn++ % 3 != 0 && is_integer(row.x) && checked > 0)) continue;
        const Sketch& sketch = sketches[random() % 2 == 0 ? 0 : random() % sketches.size()];
        const std::string fault = fault_in_random_schedule(row, chain, sketch, random);
        QVERIFY2(fault.empty(), fmt::format("seed {}, {}, {}: {}", seed, name, sketch.name, fault).c_str());
        ++checked;
      }
    }
    QVERIFY(checked >= 2);
  }

  // The tests above run the made-up rows as they run the others.
  void a_new_row_gets_chains_ranges_and_winograd() {
    const auto products_in = [](const char* row_name, const char* chain, const std::string& sketch) {
      const MatrixInstruction& row = row_named(row_name);
      const std::vector<Sketch> sketches =
          generate_sketches(typed_chains({row.x, row.w}).at(chain), chip_with(row.isa, row.extension));
      const auto found = std::ranges::find(sketches, sketch, &Sketch::name);
      return found == sketches.end() ? -1 : products_by(row, *found);
    };
    for (const char* chain : {"layers", "layers over a range", "before windows"})
      QCOMPARE(products_in("made_up_halves", chain, "fused_made_up_halves"), 2);
    for (const char* chain : {"attention", "attention over a range"})
      QCOMPARE(products_in("made_up_halves", chain, "fused_i_made_up_halves"), 2);
    QCOMPARE(products_in("made_up_halves", "channels first", "made_up_halves"), 1);
    // Transformed halves would not be exact, so under Winograd's method only the projection takes that row.
    QCOMPARE(products_in("made_up_halves", "before windows", "fused_winograd_4"), 1);
    QCOMPARE(products_in("made_up_floats", "before windows", "fused_winograd_4"), 2);
    QCOMPARE(products_in("made_up_floats", "before windows over a range", "unfused_winograd_2"), 2);
  }

  void winograd_in_a_chain_matches_the_reference() {
    if (!can_check(row_named("made_up_floats"))) QSKIP("it needs an x86 chip");
    std::mt19937_64 random(0);
    for (const char* name : {"made_up_floats", "vpmaddwd"}) {
      const MatrixInstruction& row = row_named(name);
      const DataType type = is_integer(row.x) ? DataType::Int8 : row.x;
      for (const char* chain : {"before windows", "before windows over a range"}) {
        const Computation computation = typed_chains({type, type}).at(chain);
        int checked = 0;
        for (const Sketch& sketch : generate_sketches(computation, chip_with(row.isa, row.extension))) {
          if (!sketch.name.starts_with("fused_winograd")) continue;
          const std::string fault = fault_in_random_schedule(row, computation, sketch, random);
          QVERIFY2(fault.empty(), fault.c_str());
          ++checked;
        }
        QCOMPARE(checked, is_integer(type) ? 1 : 2);
      }
    }
  }

  void every_bracketing_of_a_scaled_product_takes_the_instruction_data() {
    QTest::addColumn<QString>("term");
    for (const char* term :
         {"(float32(X * CODE) - mean[i, b]) * (step[i, b] * scale[b, j])",
          "(float32(X * CODE) - mean[i, b]) * step[i, b] * scale[b, j]",
          "scale[b, j] * (step[i, b] * (CODE * X - mean[i, b]))",
          "X * CODE * scale[b, j] - mean[i, b] * scale[b, j]", "(X * step[i, b]) * (CODE * scale[b, j])",
          "float32(X) * float32(CODE) / 64", "X * (CODE * scale[0, j])"})
      QTest::newRow(term) << term;
  }
  void every_bracketing_of_a_scaled_product_takes_the_instruction() {
    QFETCH(QString, term);
    term.replace("X", "x[i, b, h, k]").replace("CODE", "bit_and(shift_right(w[j, b, k], 4 * h), 15)");
    const MatrixInstruction& row =
        *std::ranges::find(matrix_instructions(), DataType::Uint8, &MatrixInstruction::w);
    if (!can_check(row)) QSKIP("it needs an x86 chip");
    const Target target = chip_with(row.isa, row.extension);
    const Partition model = partition_of_text(
        "input int8 x[7, 3, 2, 16], step[7, 3], mean[7, 3]\nconst uint8 w[21, 3, 16], scale[3, 21]\n"
        "y[i, j] = sum(b, h, k; " +
            term.toStdString() + ")",
        target);
    const Computation& product = std::ranges::max_element(model.tasks, {}, &Task::flops)->computation;
    const Sketch sketch = generate_sketches(product, target).front();
    QCOMPARE(sketch.name.c_str(), "vpdpbusd");
    std::mt19937_64 random(0);
    const std::string fault = fault_in_random_schedule(row, product, sketch, random);
    QVERIFY2(fault.empty(), fault.c_str());
  }

  void rounded_attention_is_one_kernel_that_skips_what_its_mask_hides() {
    const Target target = chip_with("avx512", "avx512_bf16");
    const MatrixInstruction& row = row_named("vdpbf16ps");
    const std::string text = read_file(RUNNEL_TEST_DIR "/../resources/examples/attention.rnl");
    const Partition model = partition_of_text(text, target, Precision::Bfloat16);
    QCOMPARE(model.graph.nodes.size(), 1);
    const Sketch sketch = generate_sketches(model.tasks.front().computation, target).front();
    QCOMPARE(products_by(row, sketch), 2);
    QVERIFY(sketch.arithmetic_share < 0.6);
  }

  void bytes_at_their_ends_never_meet_an_instruction_that_saturates() {
    std::mt19937_64 random(0);
    const auto first_sketch = [&](const Computation& computation) {
      return generate_sketches(computation, chip_with("avx2", "")).front().name;
    };
    QCOMPARE(first_sketch(awkward_products({DataType::Uint8, DataType::Int8}, random).front()), "vpmaddwd");
    QCOMPARE(first_sketch(awkward_products({DataType::Uint8, DataType::Int7}, random).front()), "vpmaddubsw");
    QVERIFY(first_sketch(awkward_block_product(8, random)).ends_with("vpmaddwd"));
  }

  void winograd_serves_bytes_only_where_no_faster_instruction_does() {
    std::mt19937_64 random(0);
    const Computation convolution = awkward_products({DataType::Uint8, DataType::Int8}, random)[3];
    QCOMPARE(generate_sketches(convolution, chip_with("avx2", "")).back().name, "winograd_2");
    QCOMPARE(generate_sketches(convolution, chip_with("avx2", "avx_vnni")).back().name, "vpdpbusd");
  }

  void a_precision_rounds_the_weights_only_where_an_instruction_takes_them() {
    const Target fast = chip_with("avx512", "avx512_bf16"), plain = chip_with("neon", "");
    QCOMPARE(rounded_dense(fast).graph.constant_bytes(), 37 * 70 * 2);
    QCOMPARE(narrowest_numbers(rounded_dense(fast).graph), "bfloat16");
    QCOMPARE(precision_notice(Precision::Bfloat16, fast, {}), "");
    QCOMPARE(rounded_dense(plain).tasks.front().key, rounded_dense(fast, Precision::Full).tasks.front().key);
    VERIFY_CONTAINS(precision_notice(Precision::Bfloat16, plain, {}).c_str(), "stay float32");
    const Target with_integers = chip_with("avx2", "");
    QCOMPARE(precision_notice(Precision::Bfloat16, with_integers, {}), "");
    QCOMPARE(
        generate_sketches(rounded_dense(with_integers).tasks.front().computation, with_integers).front().name,
        "int16_vpmaddwd");
  }

  void a_library_asks_for_just_the_extensions_that_it_uses() {
    if (probe_host_cpu().cpu.isa == "neon") QSKIP("it needs x86's assembler");
    for (const auto& [workload, needs] : {std::pair{"dense:m=32,n=32,k=64", "\"avx512\""},
                                          {"dense:m=32,n=32,k=64,type=int8", "\"avx512 with amx\""}}) {
      const Target target = chip_with("avx512", "amx");
      const Partition model = load_workload({workload}, target);
      const SearchSpace space(model.tasks.front().computation, target, false);
      const size_t last = space.sketch_count() - 1;
      export_library(
          model,
          {{space.concrete_nest({last, space[last].repair(preferred_knobs(space[last].sketch().knobs))}),
            ""}},
          target, "model", path_in(folder_, "amx"));
      VERIFY_CONTAINS(read_file(path_in(folder_, "amx/src/plan.h")).c_str(), needs);
    }
  }

  void a_rounded_network_runs_as_a_library_under_qemu() {
    if (!can_emulate()) QSKIP("it needs qemu-user and ./dev worker aarch64");
    const Target target = chip_with("neon", "bf16");
    const std::filesystem::path model = model_folder("resnet50_dynamo");
    const Partition rounded = load_workload({model / "model.onnx", {}, Precision::Bfloat16}, target);
    export_library(rounded, apply_schedules(rounded.tasks, target, nullptr), target, "model",
                   path_in(folder_, "net"));
    const QString library = folder_.filePath("net");
    QCOMPARE(run_in(library, "aarch64-linux-gnu-gcc", {"example.c", "libmodel.a", "-pthread", "-ldl"}).errors,
             "");
    QStringList command =
        emulator_flags() + QStringList{"a.out", "model.weights", (model / "input.npy").c_str()};
    QCOMPARE(run_in(library, "qemu-aarch64", command).errors, "");
    const HostTensor expected = read_tensor(model / "expected.npy");
    const HostTensor actual{expected.shape, expected.type, read_file(path_in(folder_, "net/output_0.bin"))};
    const double error = relative_error(actual.floats(), expected.doubles());
    QVERIFY2(error > 1e-5 && error < 0.02, std::to_string(error).c_str());
    command[1] = "cortex-a72";
    VERIFY_CONTAINS(run_in(library, "qemu-aarch64", command).errors,
                    "lacks the instruction set neon with bf16");
  }
};

QTEST_GUILESS_MAIN(MatrixTest)
#include "matrix_test.moc"
