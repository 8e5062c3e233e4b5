#include <fmt/core.h>

#include <cmath>

#include "engine/codegen/codegen.h"
#include "engine/codegen/layout.h"
#include "engine/codegen/llvm/compile.h"
#include "engine/loops/print.h"
#include "engine/runtime/device.h"
#include "engine/search/space.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/operators.h"
#include "engine/tensor/reference.h"
#include "tests/support/host_buffers.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr uint64_t kSeedsForEachKind = 32;

Target cpu_with(const std::string& isa) {
  Target target = example_cpu();
  target.cpu.isa = isa;
  return target;
}

}  // namespace

class CpuSchedulesTest : public QObject {
  Q_OBJECT

  std::unique_ptr<Device> device_ = open_device(probe_host_cpu(3));

  /// A nest made for an instruction set that this machine lacks is compiled for the machine's own,
  /// so that every vector width is run everywhere.
  std::vector<float> execute(const LoopNest& nest, const std::string& isa,
                             const std::vector<std::vector<float>>& arguments) {
    const std::vector<std::string> native = host_instruction_sets();
    const KernelImage image =
        compile(nest, cpu_with(std::ranges::find(native, isa) != native.end() ? isa : native.front()));
    const HostBuffers buffers(arguments, nest.buffers[arguments.size()].size().integer(), image);
    const std::unique_ptr<Kernel> kernel = device_->load(image);
    kernel->prepare(buffers.parameters());
    kernel->run(buffers.parameters());
    return buffers.output();
  }

 private slots:
  void random_schedules_match_the_reference_data() {
    QTest::addColumn<QString>("kind");
    for (const std::string& kind : computation_kinds()) QTest::newRow(kind.c_str()) << kind.c_str();
  }

  void random_schedules_match_the_reference() {
    QFETCH(const QString, kind);
    for (uint64_t seed = 0; seed < kSeedsForEachKind; ++seed) {
      std::mt19937_64 random(seed);
      const std::string& isa = instruction_sets()[seed % instruction_sets().size()].name;
      const Computation computation = awkward_computation(kind.toStdString(), random);
      const auto arguments = random_arguments(computation, random, seed % 5 != 0);
      const std::vector<double> expected = evaluate(computation, arguments);
      const SearchSpace space(computation, cpu_with(isa), false);
      for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
        const bool take_default = sketch == 0 && seed % 7 == 0;
        const LoopNest nest = space.concrete_nest(
            take_default ? space.default_schedule() : space.random_schedule(sketch, random).value());
        const double error = relative_error(execute(nest, isa, arguments), expected);
        QVERIFY2(error < 1e-5,
                 fmt::format("seed {}, error {}\n{}{}", seed, error, to_string(computation), to_string(nest))
                     .c_str());
      }
    }
  }

  void the_comparison_notices_a_wrong_element() {
    QCOMPARE(relative_error(std::vector<float>{1, 2}, std::vector<double>{1, 4}), 0.5);
    QVERIFY(std::isinf(relative_error(std::vector<float>{1, NAN}, std::vector<double>{1, 4})));
  }

  void exp_is_accurate_over_its_whole_range() {
    std::vector<float> x{NAN, INFINITY, -INFINITY, 100, -200};
    for (int step = -87000; step < 88700; step += 7) x.push_back(static_cast<float>(step) / 1000);
    const Computation computation = canonicalize(operators::elementwise(
        {{"x", {std::ssize(x)}}}, [](const std::vector<Value>& v) { return exp(v[0]); }));
    for (const std::string& isa : host_instruction_sets()) {
      const SearchSpace space(computation, cpu_with(isa), false);
      const std::vector<float> y = execute(space.concrete_nest(space.default_schedule()), isa, {x});
      QVERIFY(std::isnan(y[0]) && std::isinf(y[1]) && y[2] == 0 && std::isinf(y[3]) && y[4] == 0);
      for (size_t at = 5; at < x.size(); ++at) {
        QVERIFY(std::abs(y[at] / std::exp(double{x[at]}) - 1) < 0x1p-22);
      }
    }
  }

  void each_instruction_set_keeps_its_tile_in_full_width_registers() {
    const std::map<std::string, QString> multiply_adds{{"avx512", R"(vfmadd\w+ps\s.*%zmm)"},
                                                       {"avx2", R"(vfmadd\w+ps\s.*%ymm)"},
                                                       {"neon", R"(fmla\s+v\d+\.4s)"}};
    for (const auto& [isa, pattern] : multiply_adds) {
      const Target target = cpu_with(isa);
      const SearchSpace space(operator_task("dense:m=96,n=256,k=128"), target, false);
      LoopNest nest = space.concrete_nest(space.default_schedule());
      nest.prepare.clear();
      const QString assembly = QString::fromStdString(cpu_assembly(nest, target.isa()));
      QCOMPARE(assembly.count(QRegularExpression(pattern)), 6 * target.isa().registers / 8);
      QVERIFY2(!assembly.contains(QRegularExpression(R"(mm\d+, -?\d*\(%rsp\)|st[rp]\s+q\d+.*\[sp)")),
               isa.c_str());
    }
  }

  void every_kind_compiles_for_every_instruction_set() {
    std::mt19937_64 random(0);
    for (const std::string& kind : computation_kinds()) {
      const Computation computation = awkward_computation(kind, random);
      for (const InstructionSet& isa : instruction_sets()) {
        const SearchSpace space(computation, cpu_with(isa.name), false);
        QVERIFY(cpu_object(space.concrete_nest(space.default_schedule()), isa).starts_with("\177ELF"));
      }
    }
  }
};

QTEST_APPLESS_MAIN(CpuSchedulesTest)
#include "cpu_schedules_test.moc"
