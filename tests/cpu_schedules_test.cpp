#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "engine/backend/backend.h"
#include "engine/backend/cpu/llvm/compile.h"
#include "engine/backend/layout.h"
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
    return output_of(*device_, image, arguments, nest.buffers[arguments.size()].size().integer());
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

  void those_schedules_come_from_every_rule() {
    QString nests;
    for (const char* kind : {"conv2d", "matmul", "softmax", "winograd", "long_rows", "large_result"}) {
      for (uint64_t seed = 0; seed < 8; ++seed) {
        std::mt19937_64 random(seed);
        const SearchSpace space(awkward_computation(kind, random), example_cpu(), false);
        for (size_t s = 0; s < space.sketch_count(); ++s) {
          nests += QString::fromStdString(space[s].sketch().name + "\n" + to_string(space[s].nest()));
        }
      }
    }
    for (const char* mark : {"winograd_2", "winograd_4", "row_lanes", "local x_pad", "local x_rows",
                             "local w_packed", " of w_packed at", " of y at"}) {
      QVERIFY2(nests.contains(mark), mark);
    }
  }

  void the_comparison_notices_a_wrong_element() {
    QCOMPARE(relative_error(std::vector<float>{1, 2}, std::vector<double>{1, 4}), 0.5);
    QVERIFY(std::isinf(relative_error(std::vector<float>{1, NAN}, std::vector<double>{1, 4})));
  }

  void functions_have_their_stated_accuracy_data() {
    QTest::addColumn<int>("op");
    QTest::addColumn<double>("relative");
    QTest::addColumn<double>("absolute");
    const std::vector<std::tuple<ValueOp, double, double>> rows{
        {ValueOp::Exp, 3e-7, 2e-38},   {ValueOp::Log, 1.2e-7, 0},     {ValueOp::Tanh, 4e-7, 3e-45},
        {ValueOp::Erf, 4e-7, 3e-45},   {ValueOp::Sin, 1.2e-7, 1e-11}, {ValueOp::Cos, 1.2e-7, 1e-11},
        {ValueOp::Pow, 1.2e-7, 3e-45}, {ValueOp::Mod, 0, 0},          {ValueOp::Floor, 0, 0}};
    for (const auto& [op, relative, absolute] : rows) {
      QTest::newRow(std::string(op_name(op)).c_str()) << static_cast<int>(op) << relative << absolute;
    }
  }

  void functions_have_their_stated_accuracy() {
    QFETCH(const int, op);
    QFETCH(const double, relative);
    QFETCH(const double, absolute);
    const std::vector<float> special{NAN, INFINITY, -INFINITY, 0,   -0.0F, 1,      -1,   2,
                                     -2,  3,        -3,        0.5, -0.5,  1e-42F, 3e38F};
    std::vector<std::vector<float>> x(2);
    std::mt19937_64 random(0);
    for (size_t at = 0; at < 60000; ++at) {
      for (size_t side = 0; side < 2; ++side) {
        const auto bits = static_cast<uint32_t>(random());
        const float ordinary = static_cast<float>(static_cast<int32_t>(bits)) * (at % 2 == 0 ? 5e-8F : 3e-9F);
        x[side].push_back(at < 225      ? special[side == 0 ? at % 15 : at / 15]
                          : at % 3 == 0 ? std::bit_cast<float>(bits)
                                        : ordinary);
      }
    }
    const Shape shape{std::ssize(x[0])};
    const Computation computation =
        operators::elementwise({{"x", shape}, {"z", shape}}, [&](std::vector<Value> v) {
          v.resize(arity_of(static_cast<ValueOp>(op)));
          return Value::make(static_cast<ValueOp>(op), v);
        });
    const std::vector<double> expected = evaluate(computation, x);
    for (const std::string& isa : host_instruction_sets()) {
      const SearchSpace space(computation, cpu_with(isa), false);
      const std::vector<float> y = execute(space.concrete_nest(space.default_schedule()), isa, x);
      for (size_t at = 0; at < y.size(); ++at) {
        const bool close = std::isfinite(expected[at]) &&
                           std::abs(y[at] - expected[at]) <= relative * std::abs(expected[at]) + absolute;
        if (close || y[at] == static_cast<float>(expected[at]) ||
            (std::isnan(y[at]) && std::isnan(expected[at]))) {
          continue;
        }
        QFAIL(fmt::format("{}: {} and {} give {}, not {}", isa, x[0][at], x[1][at], y[at], expected[at])
                  .c_str());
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
      const QString assembly =
          QString::fromStdString(run_llvm(compiler_input(nest, target), target.isa(), LlvmOutput::Assembly));
      QCOMPARE(assembly.count(QRegularExpression(pattern)), 4 * 6 * target.isa().registers / 8);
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
        const LoopNest nest = space.concrete_nest(space.default_schedule());
        const std::string code = link_kernel(run_llvm(cpu_bitcode({&nest, 1}, isa), isa, LlvmOutput::Object));
        VERIFY_CONTAINS(code.substr(code.rfind('\0') + 1).c_str(), nest.compute.front().name.c_str());
      }
    }
  }
};

QTEST_APPLESS_MAIN(CpuSchedulesTest)
#include "cpu_schedules_test.moc"
