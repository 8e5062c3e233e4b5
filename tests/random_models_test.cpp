// Random ONNX models with ranges, mixed types and masks, on memory that starts as NaN. The reference
// evaluator is the judge. It takes a model node by node, so no pass and no lowering is involved.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>

#include "engine/search/space.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/reference.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/random_model.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

using Outputs = std::optional<std::vector<HostTensor>>;  ///< Nothing if a check of the run fails.

std::vector<uint64_t> seeds(int usual) {
  std::vector<uint64_t> all(std::max(qEnvironmentVariableIntValue("RUNNEL_TEST_SEEDS"), usual));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Outputs by_reference(const Graph& graph, const std::vector<HostTensor>& inputs, const SizeValues& sizes) {
  std::map<ValueId, std::string> memory;
  for (size_t i = 0; i < inputs.size(); ++i) memory[graph.inputs[i]] = inputs[i].bytes;
  const auto tensor = [&](ValueId id) {
    return HostTensor{at_sizes(graph.values[id].shape, sizes), graph.values[id].type,
                      graph.is_constant(id) ? graph.constant_of(id).value().tensor().bytes
                                            : memory.at(graph.storage_of(id))};
  };
  for (const Node& node : graph.nodes) {
    std::vector<HostTensor> arguments;
    std::ranges::transform(node.inputs, std::back_inserter(arguments), tensor);
    const Computation computation = at_sizes(node.computation, sizes);
    Reference reference(computation, [&](size_t argument, int64_t offset) {
      return load_element(arguments[argument].bytes.data(), offset, arguments[argument].type);
    });
    std::vector<Exact> elements(element_count(computation.output().shape));
    for (size_t at = 0; at < elements.size(); ++at) elements[at] = reference.at(static_cast<int64_t>(at));
    memory[node.output] = HostTensor::of({}, elements, computation.output().type).bytes;
  }
  for (const RangeCheck& check : graph.checks) {
    const RangeCheck at_these_sizes{check.value, at_sizes(check.low, sizes), at_sizes(check.high, sizes), {}};
    if (!at_these_sizes.holds_for(tensor(check.value).doubles())) return {};
  }
  std::vector<HostTensor> outputs;
  std::ranges::transform(graph.outputs, std::back_inserter(outputs), tensor);
  return outputs;
}

/// From the model as it is imported for these sizes alone, which shares no formula with the range. Some
/// operators refuse a tensor that is always empty, and then the graph for the range must serve.
Outputs expected_of(const Workload& workload, const std::vector<HostTensor>& inputs,
                    const SizeValues& sizes) {
  GivenInputs given = inputs_of(inputs), none;
  try {
    return by_reference(load_graph({workload.text}, given), inputs, {});
  } catch (const InputError&) {
    return by_reference(load_graph(workload, none), inputs, sizes);
  }
}

std::string difference(const HostTensor& found, const HostTensor& wanted, double tolerance) {
  if (found.shape != wanted.shape)
    return fmt::format("the shape is {}, not {}", shape_text(found.shape), shape_text(wanted.shape));
  const std::vector<Exact> got = found.elements<Exact>(), right = wanted.elements<Exact>();
  Exact scale = 1;
  for (const Exact value : right) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
  const Exact allowed = is_floating(wanted.type) ? tolerance * scale : 0;
  for (size_t at = 0; at < got.size(); ++at) {
    const bool is_same = got[at] == right[at] || (std::isnan(got[at]) && std::isnan(right[at]));
    if (!is_same && !(std::abs(got[at] - right[at]) <= allowed))
      return fmt::format("element {} is {:.19g}, not {:.19g}", at, got[at], right[at]);
  }
  return {};
}

/// A CPU whose buffers start as NaN, and whose scratch memory does so for each work item.
std::unique_ptr<Device> poisoned_cpu(const Target& target, const std::vector<KernelImage>& images) {
  static decltype(device_driver::allocate) allocate;
  static size_t scratch_bytes;
  std::unique_ptr<Device> device = open_device(target);
  scratch_bytes = 0;
  for (const KernelImage& image : images)
    scratch_bytes = std::max<size_t>(scratch_bytes, image.scratch_bytes);
  allocate = device->driver().allocate;
  device->driver().allocate = [](device_driver* driver, void** memory, size_t bytes) {
    const model_status status = allocate(driver, memory, bytes);
    if (status == MODEL_OK) std::memset(*memory, 0xff, bytes);
    return status;
  };
  device->driver().launch = [](device_driver* driver, const device_launch* launch, void* const* parameters,
                               int) {
    void* scratch = nullptr;
    const model_status status = allocate(driver, &scratch, scratch_bytes);
    for (int64_t item = 0; status == MODEL_OK && item < launch->items; ++item)
      launch->function(parameters, item, std::memset(scratch, 0xff, scratch_bytes));
    driver->release(driver, scratch);
    return status;
  };
  return device;
}

std::vector<AppliedSchedule> drawn_schedules(const Partition& model, const Target& target, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<AppliedSchedule> schedules;
  for (const Task& task : model.tasks) {
    const SearchSpace space(task.computation, target, false);
    const std::optional<Schedule> drawn = space.random_schedule(random() % space.sketch_count(), random);
    schedules.push_back({space.concrete_nest(drawn.value_or(space.default_schedule())), {}});
  }
  return schedules;
}

}  // namespace

class RandomModelsTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;
  const Target cpu_ = probe_host_cpu(1);
  std::map<std::string, int> steps_;  ///< How often the models took each kind.
  int compared_ = 0;
  int refused_ = 0;

  /// Empty if `run` gives what the reference does, or if both refuse the run.
  std::string fault_at(const RandomModel& model, const Graph& graph, const SizeValues& sizes,
                       const std::function<std::vector<HostTensor>(const GivenInputs&)>& run) {
    const std::vector<HostTensor> inputs = model.inputs_at(sizes);
    const Outputs wanted = expected_of(model.workload(), inputs, sizes);
    GivenInputs given;
    for (size_t i = 0; i < inputs.size(); ++i)
      given.add(graph.values[graph.inputs[i]].name, "the test's tensor",
                [input = inputs[i]] { return input; });
    Outputs found;
    std::string fault = refusal_of([&] { found = run(given); }).toStdString();
    if (found.has_value() == wanted.has_value()) fault.clear();
    for (size_t o = 0; found && wanted && fault.empty() && o < wanted->size(); ++o) {
      fault = difference(found->at(o), wanted->at(o), model.tolerance());
      if (!fault.empty()) fault = fmt::format("in output {}, {}", o, fault);
    }
    ++(wanted ? compared_ : refused_);
    if (fault.empty()) return fault;
    fmt::print("{}\n", model.description());  // Qt Test would cut it short.
    return fmt::format("at {}: {}", sizes_text(sizes), fault);
  }

  static void add_seeds(int usual) {
    QTest::addColumn<uint64_t>("seed");
    for (const uint64_t seed : seeds(usual)) QTest::addRow("seed %d", static_cast<int>(seed)) << seed;
  }

 private slots:
  void initTestCase() { qunsetenv("LD_PRELOAD"); }  // The host compiler must not inherit the sanitizer.

  void on_the_cpu_data() { add_seeds(64); }
  void on_the_cpu() {
    QFETCH(const uint64_t, seed);
    const RandomModel model(seed, path_in(onnx_.folder, "model.onnx"));
    for (const std::string& step : model.steps()) ++steps_[step];
    const Partition partition = load_workload(model.workload(), cpu_);
    const std::vector<AppliedSchedule> schedules = seed % 2 == 0
                                                       ? apply_schedules(partition.tasks, cpu_, nullptr)
                                                       : drawn_schedules(partition, cpu_, seed);
    const std::vector<KernelImage> images = compile_tasks(partition, schedules, cpu_);
    for (const SizeValues& sizes : RandomModel::sizes_to_run()) {
      const std::string fault = fault_at(model, partition.graph, sizes, [&](const GivenInputs& given) {
        CompiledModel compiled(partition, plan_model(partition, schedules), poisoned_cpu(cpu_, images),
                               images);
        return outputs_of(compiled, partition.graph, given);
      });
      QVERIFY2(fault.empty(), fault.c_str());
    }
  }

  // Each run compiles the source anew, so a model gets one choice of sizes.
  void as_cuda_data() { add_seeds(21); }
  void as_cuda() {
    QFETCH(const uint64_t, seed);
    const RandomModel model(seed, path_in(onnx_.folder, "model.onnx"));
    const Partition partition = load_workload(model.workload(), example_gpu());
    const std::vector<SizeValues> points = RandomModel::sizes_to_run();
    const std::string fault =
        fault_at(model, partition.graph, points[seed % points.size()],
                 [&](const GivenInputs& given) { return run_as_cuda_on_host(partition, given); });
    QVERIFY2(fault.empty(), fault.c_str());
  }

  void the_models_took_every_kind_of_step_and_mostly_ran() {
    if (steps_.empty()) QSKIP("It counts what on_the_cpu has drawn.");
    for (const std::string& step : RandomModel::kinds_of_step()) QVERIFY2(steps_[step] > 0, step.c_str());
    QVERIFY(compared_ > 5 * refused_);
  }

  void the_comparison_notices_what_is_wrong() {
    const HostTensor right = tensor_of({2}, {1, -INFINITY});
    QCOMPARE(difference(right, right, 1e-4), "");
    for (const HostTensor& wrong : {tensor_of({2}, {NAN, -INFINITY}), tensor_of({2}, {1.001F, -INFINITY}),
                                    tensor_of({2}, {1, 0}), tensor_of({1, 2}, {1, -INFINITY})})
      QVERIFY(!difference(wrong, right, 1e-4).empty());
  }
};

QTEST_APPLESS_MAIN(RandomModelsTest)
#include "random_models_test.moc"
