#include <fmt/format.h>

#include <bit>

#include "engine/backend/backend.h"
#include "engine/backend/cuda/nvrtc.h"
#include "engine/backend/layout.h"
#include "engine/search/space.h"
#include "engine/tensor/reference.h"
#include "tests/support/cuda_on_host.h"
#include "tests/support/gpu_figures.h"
#include "tests/support/host_buffers.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

/// `./dev test-cuda` asks for more.
uint64_t seeds_for_each_kind() {
  return static_cast<uint64_t>(std::max(qEnvironmentVariableIntValue("RUNNEL_TEST_SEEDS"), 24));
}

/// A kernel with its inputs and the reference's output.
struct Case {
  std::string source;
  KernelImage image;
  std::vector<std::vector<float>> arguments;
  std::vector<double> expected;
};

Case make_case(const Computation& computation, const LoopNest& nest, std::mt19937_64& random, bool integers) {
  const auto arguments = random_arguments(computation, random, integers);
  return {source_of(nest, example_gpu()), describe_kernel(nest), arguments, evaluate(computation, arguments)};
}

/// A sketch's preferred schedule, with some knobs set otherwise.
Case preferred_case(const std::string& workload, const std::string& sketch,
                    const std::map<std::string, int64_t>& changes = {}) {
  const Computation computation = operator_task(workload);
  const SearchSpace space(computation, example_gpu(), false);
  size_t index = 0;
  while (index < space.sketch_count() && space[index].sketch().name != sketch) ++index;
  ensure(index < space.sketch_count(), "no such sketch");
  std::map<std::string, int64_t> knobs =
      space.named_knobs({index, preferred_knobs(space[index].sketch().knobs)});
  for (const auto& [name, value] : changes) knobs.at(name) = value;
  std::mt19937_64 random(0);
  return make_case(computation, space.concrete_nest(space.find(sketch, knobs).value()), random, true);
}

/// For each case, its largest error in either order of the threads.
std::vector<double> errors_on_host(const std::vector<Case>& cases) {
  std::vector<std::string> sources(cases.size());
  std::ranges::transform(cases, sources.begin(), &Case::source);
  const CudaOnHost host(sources);
  std::vector<double> errors(cases.size());
  for (size_t c = 0; c < cases.size(); ++c) {
    for (const ThreadOrder order : {ThreadOrder::Forward, ThreadOrder::Backward}) {
      const HostBuffers buffers(cases[c].arguments, std::ssize(cases[c].expected), cases[c].image);
      host.run(c, cases[c].image.prepare, buffers.parameters(), order);
      host.run(c, cases[c].image.compute, buffers.parameters(), order);
      errors[c] = std::max(errors[c], relative_error(buffers.output(), cases[c].expected));
    }
  }
  return errors;
}

/// The kernel's own error, and then those with each of its waits left out in turn.
std::vector<double> errors_without_each_wait(const Case& whole) {
  std::vector<Case> cases{whole};
  for (const std::string wait : {"finish_copies<0>();", "__syncthreads();"}) {
    for (size_t at = 0; (at = whole.source.find(wait, at + 1)) != std::string::npos;) {
      cases.emplace_back(whole).source.erase(at, wait.size());
    }
  }
  return errors_on_host(cases);
}

}  // namespace

class CudaSchedulesTest : public QObject {
  Q_OBJECT

 private slots:
  // NVRTC 13.0 would take such a remainder in 8 or 16 bits, and on an H200 that gave a wrong address.
  void no_division_by_a_constant_is_left_for_the_compiler_to_narrow() {
    const SearchSpace space(operator_task("conv2d:n=2,c=22,h=5,w=7,k=16,r=3,pad=1,groups=2"), example_gpu(),
                            false);
    std::mt19937_64 random(0);
    QString sources;
    for (size_t s = 0; s < space.sketch_count(); ++s)
      sources +=
          source_of(space.concrete_nest(space.random_schedule(s, random).value()), example_gpu()).c_str();
    QVERIFY(sources.contains("modulo<3, 2>("));
    const QRegularExpression plain(R"((?:over|modulo)\((?:[^()]|\([^()]*\))*, (\d+)\))");
    for (const QRegularExpressionMatch& call : plain.globalMatch(sources))
      QVERIFY2(std::has_single_bit(call.captured(1).toUInt()), qPrintable(call.captured()));
  }

  void initTestCase() { qunsetenv("LD_PRELOAD"); }  // The host compiler must not inherit the sanitizer.

  void random_schedules_match_the_reference_on_the_host_data() {
    QTest::addColumn<QString>("kind");
    for (const std::string& kind : computation_kinds()) QTest::newRow(kind.c_str()) << kind.c_str();
  }

  void random_schedules_match_the_reference_on_the_host() {
    QFETCH(const QString, kind);
    std::vector<Case> cases;
    for (uint64_t seed = 0; seed < seeds_for_each_kind(); ++seed) {
      std::mt19937_64 random(seed);
      const Computation computation = awkward_computation(kind.toStdString(), random);
      const SearchSpace space(computation, example_gpu(), false);
      const size_t sketch = seed % 2 == 0 ? 0 : seed / 2 % space.sketch_count();
      const Schedule schedule =
          seed == 0 ? space.default_schedule() : space.random_schedule(sketch, random).value();
      cases.push_back(make_case(computation, space.concrete_nest(schedule), random, seed % 5 != 0));
    }
    const std::vector<double> errors = errors_on_host(cases);
    for (size_t seed = 0; seed < cases.size(); ++seed) {
      QVERIFY2(errors[seed] < 1e-5,
               fmt::format("seed {}, error {}\n{}", seed, errors[seed], cases[seed].source).c_str());
    }
  }

  void removing_any_wait_is_noticed() {
    const std::vector<double> errors =
        errors_without_each_wait(preferred_case("dense:m=37,n=41,k=67", "shared_tiles"));
    QCOMPARE(errors.size(), 3);
    QCOMPARE(errors[0], 0.0);
    QVERIFY(errors[1] > 0.01 && errors[2] > 0.01);
  }

  // The barriers are those of the panel loop and of the merge. Without the first, the slices' sums would also
  // overwrite panels that are still read.
  void removing_any_wait_between_slices_is_noticed() {
    const std::vector<double> errors =
        errors_without_each_wait(preferred_case("dense:m=37,n=41,k=256", "sliced_tiles"));
    QCOMPARE(errors.size(), 5);
    QCOMPARE(errors[0], 0.0);
    QVERIFY(std::ranges::min(std::span(errors).subspan(1)) > 0.01);
  }

  void slices_may_be_ragged_or_empty() {
    const std::vector<Case> cases{
        preferred_case("dense:m=5,n=7,k=67", "sliced_tiles", {{"k_panel", 5}, {"k_slices", 6}}),
        preferred_case("dense:m=5,n=7,k=68", "sliced_tiles", {{"k_panel", 3}, {"k_slices", 4}}),
        preferred_case("conv2d:c=7,h=6,w=9,k=1,r=3,pad=1", "sliced_tiles",
                       {{"c_unroll", 1}, {"c_panel", 2}, {"c_slices", 3}})};
    QCOMPARE(errors_on_host(cases), std::vector<double>(cases.size()));
  }

  void wide_fetches_rows_of_warps_and_large_shared_memory_work() {
    const std::map<std::string, int64_t> wide{{"x_fetch", 4}, {"w_fetch", 2}, {"x_pad", 5}, {"w_pad", 2}};
    const std::vector<std::pair<Case, QString>> samples{
        {preferred_case("dense:m=37,n=40,k=72", "shared_tiles", wide), "*(Run<16>*)&t_x_shared"},
        {preferred_case("dense:m=37,n=40,k=72", "shared_tiles", wide), "*(Run<8>*)&t_w_run"},
        {preferred_case("dense:m=37,n=40,k=144", "sliced_tiles", wide), "start_copy<16>"},
        {preferred_case("dense:m=32,n=32,k=512", "sliced_tiles", {{"k_panel", 16}}), "extern __shared__"},
        {preferred_case("dense:m=1,n=5,k=1000", "warp_rows", {{"team_size", 128}}), "fold_warps<4, false"},
        {preferred_case("softmax:m=3,n=300", "rows", {{"team_size", 64}}), "fold_warps<2, true"}};
    for (const auto& [sample, expected] : samples) {
      const QString source = QString(sample.source.c_str()).replace("&(", "&");
      VERIFY_CONTAINS(source, expected);
      QVERIFY2(errors_on_host({sample}).front() < 1e-5, qPrintable(expected));
      for (const int architecture : {75, 90}) {
        if (why_cuda_cannot_compile(architecture).empty()) {
          QCOMPARE(compile_cuda(sample.source, architecture).resources.spill_bytes, 0);
        }
      }
    }
  }

  void nvrtc_compiles_every_kind_with_the_predicted_shared_memory() {
    if (const std::string reason = why_cuda_cannot_compile(80); !reason.empty()) QSKIP(reason.c_str());
    std::mt19937_64 random(0);
    for (const std::string& kind : computation_kinds()) {
      const SearchSpace space(awkward_computation(kind, random), example_gpu(), false);
      const Schedule schedule = space.random_schedule(random() % space.sketch_count(), random).value();
      const KernelImage image = compile(space.concrete_nest(schedule), example_gpu());
      QVERIFY(image.binary.starts_with("\177ELF") && image.resources.registers > 0);
      QCOMPARE(compiled_shared_bytes(image),
               largest_figure(space, schedule, &StatementProfile::shared_bytes));
    }
    QVERIFY_THROWS_EXCEPTION(CompileError, compile_cuda("not a kernel", 80));
    VERIFY_CONTAINS(why_cuda_cannot_compile(30).c_str(), "has dropped sm_30");
  }
};

QTEST_APPLESS_MAIN(CudaSchedulesTest)
#include "cuda_schedules_test.moc"
