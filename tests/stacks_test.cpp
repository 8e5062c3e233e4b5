// Products that read the same input, run as one.

#include <fmt/format.h>

#include "engine/backend/layout.h"
#include "engine/search/space.h"
#include "engine/support/hash.h"
#include "engine/target/host_cpu.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/small_decoder.h"
#include "tests/support/typed_tasks.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;
using enum DataType;

namespace {

std::string drawn(const std::string& name, const Shape& shape, DataType type = Float32, double low = -0.5,
                  double high = 0.5) {
  std::vector<double> values = Constant::seeded(element_count(shape), stable_hash(name)).doubles();
  for (double& value : values) value = low + (value + 1) / 2 * (high - low);
  return constant(name, HostTensor::of(shape, values, type));
}

/// Writes the layer `name` with this many columns.
using LayerText = std::function<std::string(const std::string& name, int width)>;

/// The layers q, k and v, each with a softmax that is an output.
std::string three_layers(const LayerText& layer, std::array<int, 3> widths = {24, 8, 8}, int axis = -1) {
  std::string graph = "output { name: 'yk' } output { name: 'yv' }";
  for (size_t n = 0; const std::string name : {"q", "k", "v"}) {
    graph += layer(name, widths.at(n++));
    graph += node("Softmax", {name}, name == "q" ? "y" : "y" + name, {whole("axis", axis)});
  }
  return graph;
}

LayerText dense(DataType type, int64_t depth = 32) {
  return [=](const std::string& name, int width) {
    return drawn(name + "w", {depth, width}, type) + drawn(name + "b", {width}, type) +
           node("MatMul", {"x", name + "w"}, name + "0") + node("Add", {name + "0", name + "b"}, name);
  };
}

/// Weights with the columns first, and another epilogue for each.
std::string with_own_epilogue(const std::string& name, int width) {
  const std::string product =
      drawn(name + "w", {width, 32}) + node("Gemm", {"x", name + "w"}, name + "0", {whole("transB", 1)});
  if (name == "q") return product + node("Relu", {"q0"}, "q");
  if (name == "k") return product + drawn("gain", {5, width}) + node("Mul", {"k0", "gain"}, "k");
  return product + node("Tanh", {"v0"}, "v");
}

LayerText in_four_bits(int accuracy_level) {
  return [=](const std::string& name, int width) {
    return drawn(name + "w", {width, 2, 16}, Uint8, 0, 255) + drawn(name + "s", {width, 2}, Float32, -0.1, 0.1) +
           drawn(name + "z", {width, 1}, Uint8, 0, 255) +
           node("com.microsoft.MatMulNBits", {"x", name + "w", name + "s", name + "z"}, name,
                {whole("K", 64), whole("N", width), whole("bits", 4), whole("block_size", 32),
                 whole("accuracy_level", accuracy_level)});
  };
}

std::string in_bytes(const std::string& name, int width) {
  return drawn(name + "w", {32, width}, Int8, -64, 64) + drawn(name + "s", {width}, Float32, 1e-5, 1e-4) +
         node("MatMulInteger", {"x", name + "w", "zero"}, name + "0") +
         node("Cast", {name + "0"}, name + "1", {whole("to", 1)}) + node("Mul", {name + "1", name + "s"}, name);
}

/// As in an Inception block: the reader pads its image.
std::string convolution(const std::string& name, int width) {
  return drawn(name + "w", {width, 4, 1, 1}) + node("Conv", {"x", name + "w"}, name + "0") +
         drawn(name + "t", {2, width, 3, 3}) +
         node("Conv", {name + "0", name + "t"}, name, {list("pads", {1, 1, 1, 1})});
}

/// The reader pads the columns themselves, where a neighbour's now lie.
std::string with_padded_columns(const std::string& name, int width) {
  return dense(Float32)(name + "1", width) + integers(name + "p", {4}, {0, 2, 0, 3}) +
         node("Pad", {name + "1", name + "p"}, name);
}

/// Evaluates the nodes as they were imported, one by one.
std::vector<std::vector<double>> reference_outputs(const Graph& graph, const GivenInputs& given) {
  const SizeValues sizes = given.sizes_for(graph);
  std::map<ValueId, Constant> known;
  for (size_t i = 0; const Constant& input : given.for_inputs(graph, sizes))
    known.emplace(graph.inputs[i++], input);
  const auto elements = [&](ValueId value) {
    return graph.is_constant(value) ? graph.constant_of(value).value() : known.at(graph.storage_of(value));
  };
  for (const Node& node : graph.nodes) {
    std::vector<Constant> arguments;
    std::ranges::transform(node.inputs, std::back_inserter(arguments), elements);
    const Constant result = Constant::derived(at_sizes(node.computation, sizes), arguments);
    known.emplace(node.output, Constant::held(result.tensor()));
  }
  std::vector<std::vector<double>> outputs(graph.outputs.size());
  std::ranges::transform(graph.outputs, outputs.begin(), [&](ValueId output) { return elements(output).doubles(); });
  return outputs;
}

double largest_error(const std::vector<HostTensor>& outputs, const std::vector<std::vector<double>>& expected) {
  double error = 0;
  for (size_t o = 0; o < expected.size(); ++o)
    error = std::max(error, relative_error(outputs.at(o).floats(), expected[o]));
  return error;
}

std::vector<const Node*> stacks_in(const Partition& model) {
  std::vector<const Node*> stacks;
  for (const Node& node : model.graph.nodes) {
    if (node.label.find("stacked") != std::string::npos) stacks.push_back(&node);
  }
  return stacks;
}

/// Of a random schedule of each sketch.
std::string fault_in_sketches(const Computation& computation, const Target& target) {
  std::mt19937_64 random(1);
  const std::unique_ptr<Device> device = open_device(target);
  const SearchSpace space(computation, target, false);
  const SizeValues sizes = largest_of(computation.sizes());
  for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
    const KernelImage image =
        compile(space.concrete_nest(space.random_schedule(sketch, random).value()), target).at(sizes);
    const auto run = [&](std::span<void* const> parameters) {
      const std::unique_ptr<Kernel> kernel = device->load(image);
      kernel->prepare(parameters);
      kernel->run(parameters);
    };
    const std::string fault = fault_of_kernel(at_sizes(computation, sizes), image, run);
    if (!fault.empty()) return space[sketch].sketch().name + ": " + fault;
  }
  return {};
}

}  // namespace

class StacksTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;
  const Target host_ = probe_host_cpu(2);

  size_t stack_count(const std::string& graph, const Target& target) const {
    return stacks_in(load_workload(onnx_.model_of(graph), target)).size();
  }

 private slots:
  void a_stack_computes_what_its_layers_did_data() {
    QTest::addColumn<QString>("graph");
    QTest::addColumn<double>("tolerance");
    const auto add = [](const char* name, const std::string& graph, double tolerance = 1e-5) {
      QTest::newRow(name) << graph.c_str() << tolerance;
    };
    const std::string rows = input("x", {5, 32});
    add("misfit widths", rows + three_layers(dense(Float32), {13, 7, 18}));
    add("one row", input("x", {1, 32}) + three_layers(dense(Float32)));
    add("range", open_input("x", {"rows", "32"}) + three_layers(dense(Float32)));
    add("epilogues", rows + three_layers(with_own_epilogue));
    add("padded columns", rows + three_layers(with_padded_columns));
    add("convolutions", input("x", {1, 4, 3, 3}) + three_layers(convolution, {16, 8, 8}, 1));
    add("float16", input("x", {5, 32}, Float16) + three_layers(dense(Float16)), 5e-3);
    add("bfloat16", input("x", {5, 32}, Bfloat16) + three_layers(dense(Bfloat16)), 3e-2);
    add("int8", input("x", {5, 32}, Uint8) + drawn("zero", {}, Uint8, 9, 9) + three_layers(in_bytes));
    add("4 bits", input("x", {1, 64}) + three_layers(in_four_bits(0)));
    add("4 bits by bytes", input("x", {1, 64}) + three_layers(in_four_bits(4)));
  }
  void a_stack_computes_what_its_layers_did() {
    QFETCH(const QString, graph);
    QFETCH(const double, tolerance);
    Workload workload = onnx_.model_of(graph.toStdString());
    if (graph.contains("'rows'")) workload.dimensions = parse_dimensions({"rows=1..9"});
    GivenInputs given;
    const Graph imported = load_graph(workload, given);
    const std::vector<std::vector<double>> expected = reference_outputs(imported, given);

    const Partition for_cpu = partition(imported, example_cpu());
    QCOMPARE(stacks_in(for_cpu).size(), 1);
    CompiledModel model(for_cpu, apply_schedules(for_cpu.tasks, host_, nullptr), host_);
    QCOMPARE_LT(largest_error(outputs_of(model, for_cpu.graph, given), expected), tolerance);
    QCOMPARE(fault_in_sketches(stacks_in(for_cpu).front()->computation, host_), "");

    const Partition for_gpu = partition(imported, example_gpu());
    QCOMPARE(stacks_in(for_gpu).size(), 1);
    QCOMPARE_LT(largest_error(run_as_cuda_on_host(for_gpu, given), expected), tolerance);
  }

  void a_stack_holds_each_weight_once_names_each_node_and_exports() {
    GivenInputs given;
    const Graph graph = load_graph(onnx_.model_of(input("x", {5, 32}) + three_layers(dense(Float32))), given);
    const Partition model = partition(graph, example_cpu());
    QCOMPARE(model.graph.nodes.size(), 4);
    QCOMPARE(model.graph.constant_bytes(), graph.constant_bytes());
    const Caption& caption = stacks_in(model).at(0)->caption;
    QCOMPARE(caption.label, "Dense, 5x32 to 5x24 + Add, stacked with 2 more");
    QCOMPARE(caption.nodes.size(), 6);
    const std::vector<HostTensor> outputs = run_exported(model, apply_schedules(model.tasks, host_, nullptr),
                                                         host_, given, path_in(onnx_.folder, "library"));
    QCOMPARE_LT(largest_error(outputs, reference_outputs(graph, given)), 1e-5);
  }

  void stacking_reads_no_weight() {
    GivenInputs given;
    Graph graph = load_graph(onnx_.model_of(input("x", {5, 32}) + three_layers(dense(Float32))), given);
    int reads = 0;
    for (GraphValue& value : graph.values) {
      if (value.constant)
        value.constant = Constant::stored(value.constant->size(), value.type, [&](std::span<char>) { ++reads; });
    }
    QCOMPARE(stacks_in(partition(graph, example_cpu())).size(), 1);
    QCOMPARE(reads, 0);
  }

  void layers_stack_only_where_that_is_predicted_to_gain() {
    const std::string graph = input("x", {128, 256}) + three_layers(dense(Float32, 256), {256, 256, 256});
    QCOMPARE(stack_count(graph, example_gpu()), 1);
    QCOMPARE(stack_count(graph, example_cpu()), 0);
  }

  void a_layer_that_is_an_output_or_has_another_input_stays_apart() {
    const std::string layers = input("x", {5, 32}) + three_layers(dense(Float32));
    const Partition model = load_workload(onnx_.model_of(layers + "output { name: 'k' }"), example_gpu());
    QCOMPARE(stacks_in(model).at(0)->computation.output().shape.back(), 24 + 8);

    const auto with_own_input = [](const std::string& name, int width) {
      return input(name + "x", {5, 32}) + drawn(name + "w", {32, width}) +
             node("MatMul", {name + "x", name + "w"}, name) + node("Exp", {name + "x"}, name + "e") +
             fmt::format("output {{ name: '{}e' }}", name);
    };
    QCOMPARE(stack_count(three_layers(with_own_input), example_gpu()), 0);
  }

  void keys_and_values_still_go_straight_into_their_caches() {
    Workload workload = onnx_.model_of(small_decoder(), kDecoderOpset);
    workload.dimensions = parse_dimensions({"tokens=1..4", "past=0..9"});
    const Graph graph = load_workload(workload, example_gpu()).graph;
    QCOMPARE(graph.caches.size(), 2);
    for (const GrowingCache& cache : graph.caches)
      QVERIFY(std::ranges::find(graph.nodes, cache.added, &Node::output)->computation.stages.back().reduces());
  }
};

QTEST_GUILESS_MAIN(StacksTest)
#include "stacks_test.moc"
