// Random schedules of computations whose sizes vary. Each is compiled once, and run at several sizes.

#include <fmt/format.h>

#include "engine/backend/layout.h"
#include "engine/loops/print.h"
#include "engine/runtime/device.h"
#include "engine/search/space.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/operators.h"
#include "tests/support/cuda_on_host.h"
#include "tests/support/testing.h"
#include "tests/support/typed_tasks.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

struct Case {
  Computation computation;
  LoopNest nest;
  std::vector<SizeValues> points;
  std::string title;
};

uint64_t seeds(int usual) {
  return static_cast<uint64_t>(std::max(qEnvironmentVariableIntValue("RUNNEL_TEST_SEEDS"), usual));
}

/// A random schedule of each sketch.
void add_cases(const Computation& computation, const Target& target, uint64_t seed,
               std::vector<Case>& cases) {
  std::mt19937_64 random(seed);
  const SearchSpace space(computation, target, false);
  for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
    const std::optional<Schedule> drawn = space.random_schedule(sketch, random);
    const Schedule schedule = drawn && (sketch > 0 || seed % 4 != 0) ? *drawn : space.default_schedule();
    cases.push_back({computation, space.concrete_nest(schedule), sizes_to_check(computation.sizes(), random),
                     fmt::format("seed {}, {}", seed, space[schedule.sketch].sketch().name)});
  }
}

using Run = std::function<void(const KernelImage&, std::span<void* const>)>;

std::string fault_in(const Case& tried, const KernelImage& image, const Run& run) {
  for (const SizeValues& sizes : tried.points) {
    const KernelImage sized = image.at(sizes);
    const std::string fault = fault_of_kernel(
        at_sizes(tried.computation, sizes), sized, [&](auto parameters) { run(sized, parameters); }, false);
    if (!fault.empty())
      return fmt::format("{}, at {}: {}\n{}{}", tried.title, sizes_text(sizes), fault,
                         to_string(tried.computation), to_string(tried.nest));
  }
  return {};
}

std::string fault_on_cpu(const std::vector<Case>& cases, const Target& target) {
  const std::unique_ptr<Device> device = open_device(probe_host_cpu(2));
  for (const Case& tried : cases) {
    std::string fault =
        fault_in(tried, compile(tried.nest, target), [&](const KernelImage& image, auto parameters) {
          const std::unique_ptr<Kernel> kernel = device->load(image);
          kernel->prepare(parameters);
          kernel->run(parameters);
        });
    if (!fault.empty()) return fault;
  }
  return {};
}

std::string fault_as_cuda(const std::vector<Case>& cases) {
  std::vector<std::string> sources(cases.size());
  std::ranges::transform(cases, sources.begin(),
                         [](const Case& tried) { return source_of(tried.nest, example_gpu()); });
  const CudaOnHost host(sources);
  for (size_t c = 0; c < cases.size(); ++c) {
    const ThreadOrder order = c % 2 == 0 ? ThreadOrder::Forward : ThreadOrder::Backward;
    std::string fault =
        fault_in(cases[c], describe_kernel(cases[c].nest), [&](const KernelImage& image, auto parameters) {
          host.run(c, image.prepare, parameters, order);
          host.run(c, image.compute, parameters, order);
        });
    if (!fault.empty()) return fault;
  }
  return {};
}

/// A dense layer, a convolution, and both products of attention.
std::vector<Computation> products_of(DataType x, DataType w, DataType sum) {
  const Size rows(Formula::size("rows", {0, 37})), side(Formula::size("side", {1, 9}));
  const operators::Window three{3, 1, 1, 1, 1};
  std::vector<Computation> all{operators::dense(rows, 40, 64),
                               operators::convolution({1, 16, side, side + 2}, 24, {three, three}),
                               operators::matmul({2, side, 32}, {2, rows, 32}, false, true),
                               operators::matmul({2, side, rows}, {2, rows, 16})};
  for (const char* image : {"x", "y"}) permute_tensor(all[1], image, {0, 2, 3, 1});
  for (Computation& product : all) {
    product.tensor("x").type = x;
    product.tensor("w").type = w;
    product.tensor("y").type = sum;
    if (!varies(product.tensor("w").shape)) product.tensor("w").role = Role::Constant;
    product = canonicalize(product);
  }
  return all;
}

}  // namespace

class RangeSchedulesTest : public QObject {
  Q_OBJECT

  static void add_kinds() {
    QTest::addColumn<QString>("kind");
    for (const std::string& kind : computation_kinds()) QTest::newRow(kind.c_str()) << kind.c_str();
  }

 private slots:
  void on_a_cpu_data() { add_kinds(); }
  void on_a_cpu() {
    QFETCH(const QString, kind);
    for (uint64_t seed = 0; seed < seeds(6); ++seed) {
      std::mt19937_64 random(seed);
      Target target = example_cpu();
      target.cpu.isa = host_instruction_sets()[seed % host_instruction_sets().size()];
      std::vector<Case> cases;
      add_cases(awkward_range(kind.toStdString(), random), target, seed, cases);
      const std::string fault = fault_on_cpu(cases, target);
      QVERIFY2(fault.empty(), fault.c_str());
    }
  }

  void as_cuda_data() { add_kinds(); }
  void as_cuda() {
    QFETCH(const QString, kind);
    std::vector<Case> cases;
    for (uint64_t seed = 0; seed < seeds(2); ++seed) {
      std::mt19937_64 random(seed);
      add_cases(awkward_range(kind.toStdString(), random), example_gpu(), seed, cases);
    }
    const std::string fault = fault_as_cuda(cases);
    QVERIFY2(fault.empty(), fault.c_str());
  }

  void with_matrix_instructions() {
    for (const Target& target : {probe_host_cpu(2), example_gpu()}) {
      std::vector<Case> cases;
      for (const MatrixInstruction* row : matrix_instructions_of(target)) {
        if (row->x == DataType::Tf32 || !can_pass(row->w)) continue;
        for (uint64_t seed = 0; seed < seeds(2) / 2; ++seed) {
          for (const Computation& product : products_of(row->x, row->w, row->sum))
            add_cases(product, target, cases.size(), cases);
        }
      }
      QVERIFY(std::ranges::any_of(cases, [](const Case& tried) {
        return !instructions_in(tried.nest.compute.front().body).empty();
      }));
      const std::string fault = target.has_own_memory() ? fault_as_cuda(cases) : fault_on_cpu(cases, target);
      QVERIFY2(fault.empty(), fault.c_str());
    }
  }

  void a_kernel_for_one_size_fails_the_check() {
    const Computation computation =
        products_of(DataType::Float32, DataType::Float32, DataType::Float32).front();
    const SearchSpace space(at_sizes(computation, {{"rows", 16}}), probe_host_cpu(2), false);
    const Case frozen{computation, space.concrete_nest(space.default_schedule()), {{{"rows", 17}}}, "frozen"};
    QVERIFY(!fault_on_cpu({frozen}, probe_host_cpu(2)).empty());
  }
};

QTEST_APPLESS_MAIN(RangeSchedulesTest)
#include "range_schedules_test.moc"
