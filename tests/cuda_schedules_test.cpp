#include <fmt/core.h>

#include "engine/codegen/codegen.h"
#include "engine/codegen/cuda/nvrtc.h"
#include "engine/codegen/cuda/source.h"
#include "engine/codegen/layout.h"
#include "engine/search/space.h"
#include "engine/tensor/reference.h"
#include "tests/support/cuda_on_host.h"
#include "tests/support/host_buffers.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr uint64_t kSeedsForEachKind = 12;

/// A kernel with its inputs and the reference's output.
struct Case {
  CudaOnHost::Program program;
  std::vector<std::vector<float>> arguments;
  std::vector<double> expected;
};

Case make_case(const Computation& computation, const LoopNest& nest, std::mt19937_64& random, bool integers) {
  const auto arguments = random_arguments(computation, random, integers);
  return {{cuda_source(nest), describe_kernel(nest), parameters_of(nest).size()},
          arguments,
          evaluate(computation, arguments)};
}

/// For each case, its largest error in either order of the threads.
std::vector<double> errors_on_host(const std::vector<Case>& cases) {
  std::vector<CudaOnHost::Program> programs(cases.size());
  std::ranges::transform(cases, programs.begin(), &Case::program);
  const CudaOnHost host(programs);
  std::vector<double> errors(cases.size());
  for (size_t c = 0; c < cases.size(); ++c) {
    for (const ThreadOrder order : {ThreadOrder::Forward, ThreadOrder::Backward}) {
      const HostBuffers buffers(cases[c].arguments, std::ssize(cases[c].expected), cases[c].program.image);
      host.run(c, buffers.parameters(), order);
      errors[c] = std::max(errors[c], relative_error(buffers.output(), cases[c].expected));
    }
  }
  return errors;
}

}  // namespace

class CudaSchedulesTest : public QObject {
  Q_OBJECT

 private slots:
  void random_schedules_match_the_reference_on_the_host_data() {
    QTest::addColumn<QString>("kind");
    for (const std::string& kind : computation_kinds()) QTest::newRow(kind.c_str()) << kind.c_str();
  }

  void random_schedules_match_the_reference_on_the_host() {
    QFETCH(const QString, kind);
    std::vector<Case> cases;
    for (uint64_t seed = 0; seed < kSeedsForEachKind; ++seed) {
      std::mt19937_64 random(seed);
      const Computation computation = awkward_computation(kind.toStdString(), random);
      const SearchSpace space(computation, example_gpu(), false);
      const size_t sketch = seed % 4 == 3 ? space.sketch_count() - 1 : 0;
      const Schedule schedule =
          seed == 0 ? space.default_schedule() : space.random_schedule(sketch, random).value();
      cases.push_back(make_case(computation, space.concrete_nest(schedule), random, seed % 5 != 0));
    }
    const std::vector<double> errors = errors_on_host(cases);
    for (size_t seed = 0; seed < cases.size(); ++seed) {
      QVERIFY2(errors[seed] < 1e-5,
               fmt::format("seed {}, error {}\n{}", seed, errors[seed], cases[seed].program.source).c_str());
    }
  }

  void removing_either_barrier_is_noticed() {
    std::mt19937_64 random(0);
    const Computation computation = operator_task("dense:m=37,n=41,k=67");
    const SearchSpace space(computation, example_gpu(), false);
    std::vector<Case> cases(
        3, make_case(computation, space.concrete_nest(space.default_schedule()), random, true));
    const std::string barrier = "__syncthreads();";
    const std::string& source = cases[0].program.source;
    QVERIFY(source.find("__shared__") != std::string::npos);
    cases[1].program.source.erase(source.find(barrier), barrier.size());
    cases[2].program.source.erase(source.rfind(barrier), barrier.size());
    const std::vector<double> errors = errors_on_host(cases);
    QCOMPARE(errors[0], 0.0);
    QVERIFY(errors[1] > 0.01 && errors[2] > 0.01);
  }

  void nvrtc_compiles_every_kind() {
    if (!can_compile_cuda()) QSKIP("this build has no CUDA Toolkit");
    std::mt19937_64 random(0);
    for (const std::string& kind : computation_kinds()) {
      const SearchSpace space(awkward_computation(kind, random), example_gpu(), false);
      QVERIFY(compile(space.concrete_nest(space.random_schedule(0, random).value()), example_gpu())
                  .binary.starts_with("\177ELF"));
    }
    QVERIFY_THROWS_EXCEPTION(CompileError, compile_cuda("not a kernel", 80));
  }
};

QTEST_APPLESS_MAIN(CudaSchedulesTest)
#include "cuda_schedules_test.moc"
