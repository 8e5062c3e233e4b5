// Every row of the table of matrix instructions: on this chip if it has the row, and else under qemu or by
// the row's plain meaning.

#include <fmt/format.h>

#include <QFileInfo>

#include "engine/deploy/export_library.h"
#include "engine/io/npy.h"
#include "engine/loops/print.h"
#include "engine/measure/runner.h"
#include "engine/search/space.h"
#include "engine/support/files.h"
#include "engine/target/host_cpu.h"
#include "sessions/exports/apply.h"
#include "tests/plain_instructions.h"
#include "tests/support/models.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"
#include "tests/support/typed_tasks.h"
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

bool runs_here(const MatrixInstruction& row) {
  return std::ranges::count(host_instruction_sets(), row.isa) > 0 &&
         (row.extension.empty() || extension_of(row)->runs_here);
}

Partition rounded_dense(const Target& target, Precision precision = Precision::Bfloat16) {
  return load_workload({"dense:m=21,n=37,k=70", {}, precision}, target);
}

std::vector<Computation> computations_for(const MatrixInstruction& row, std::mt19937_64& random) {
  if (row.w == DataType::Uint8)
    return {awkward_block_product(4, random), awkward_block_product(4, random),
            awkward_block_product(8, random)};
  std::vector<Computation> all = awkward_products({row.x, row.w}, random);
  if (row.x == DataType::Int16)
    std::ranges::copy(
        awkward_products({row.extension.empty() ? DataType::Uint8 : DataType::Int8, DataType::Int8}, random),
        std::back_inserter(all));
  if (row.x != DataType::Uint8 && is_integer(row.x)) all.push_back(awkward_block_product(4, random));
  if (row.x == DataType::Bfloat16)
    all.push_back(rounded_dense(chip_with(row.isa, row.extension)).tasks.front().computation);
  return all;
}

}  // namespace

class MatrixTest : public QObject {
  Q_OBJECT

  std::unique_ptr<Device> device_ = open_device(probe_host_cpu(2));
  std::optional<Runner> emulated_;
  QTemporaryDir folder_;

  std::string fault_in_process(const Computation& computation, const KernelImage& image) {
    return fault_of_kernel(computation, image, [&](std::span<void* const> parameters) {
      const std::unique_ptr<Kernel> kernel = device_->load(image);
      kernel->prepare(parameters);
      kernel->run(parameters);
    });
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

  std::string fault_of(const MatrixInstruction& row, const Computation& computation, const LoopNest& nest) {
    const Target target = chip_with(row.isa, row.extension), host = probe_host_cpu();
    if (runs_here(row)) return fault_in_process(computation, compile(nest, target));
    if (row.isa == "neon") return fault_under_qemu(computation, compile(nest, target));
    return fault_in_process(computation,
                            image_of(nest, backend_of(host).run_compiler(
                                               with_plain_instructions(compiler_input(nest, target)), host)));
  }

 private slots:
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
    if (!runs_here(row) && (row.isa == "neon" ? !can_emulate() : probe_host_cpu().cpu.isa == "neon"))
      QSKIP("it needs qemu-user and ./dev worker aarch64, or an x86 chip");
    int checked = 0;
    for (uint64_t seed = 0; seed < 4; ++seed) {
      std::mt19937_64 random(100 * position + seed);
      for (const Computation& computation : computations_for(row, random)) {
        const SearchSpace space(computation, target, false);
        for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
          if (!instructions_in(space[sketch].nest().compute.back().body).contains(&row)) continue;
          const LoopNest nest = space.concrete_nest(space.random_schedule(sketch, random).value());
          const std::string fault = fault_of(row, computation, nest);
          QVERIFY2(
              fault.empty(),
              fmt::format("seed {}: {}\n{}{}", seed, fault, to_string(computation), to_string(nest)).c_str());
          if (checked++ == 0) QVERIFY(source_of(nest, target, 1).find(row.name + "\t") != std::string::npos);
        }
      }
    }
    QVERIFY2(checked >= 3, std::to_string(checked).c_str());
  }

  void bytes_at_their_ends_never_meet_an_instruction_that_saturates() {
    std::mt19937_64 random(0);
    const auto first_sketch = [&](const Computation& computation) {
      return generate_sketches(computation, chip_with("avx2", "")).front().name;
    };
    QCOMPARE(first_sketch(awkward_products({DataType::Uint8, DataType::Int8}, random).front()), "vpmaddwd");
    QCOMPARE(first_sketch(awkward_products({DataType::Uint8, DataType::Int7}, random).front()), "vpmaddubsw");
    QCOMPARE(first_sketch(awkward_block_product(8, random)), "vpmaddwd");
  }

  void winograd_serves_bytes_only_where_no_faster_instruction_does() {
    std::mt19937_64 random(0);
    const Computation convolution = awkward_products({DataType::Uint8, DataType::Int8}, random)[3];
    QCOMPARE(generate_sketches(convolution, chip_with("avx2", "")).back().name, "winograd_2");
    QCOMPARE(generate_sketches(convolution, chip_with("avx2", "avx_vnni")).back().name, "vpdpbusd");
  }

  void a_precision_rounds_the_weights_only_where_an_instruction_takes_them() {
    const Target fast = chip_with("avx512", "avx512_bf16"), plain = chip_with("avx2", "");
    QCOMPARE(rounded_dense(fast).graph.constant_bytes(), 37 * 70 * 2);
    QCOMPARE(narrowest_numbers(rounded_dense(fast).graph), "bfloat16");
    QCOMPARE(precision_notice(Precision::Bfloat16, fast, {}), "");
    QCOMPARE(rounded_dense(plain).tasks.front().key, rounded_dense(fast, Precision::Full).tasks.front().key);
    VERIFY_CONTAINS(precision_notice(Precision::Bfloat16, plain, {}).c_str(), "stay float32");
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
