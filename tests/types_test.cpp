// Element types, from a file to its outputs and under any schedule.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "engine/backend/cuda/nvrtc.h"
#include "engine/backend/layout.h"
#include "engine/io/npy.h"
#include "engine/loops/print.h"
#include "engine/measure/harness.h"
#include "engine/measure/judgement.h"
#include "engine/measure/runner.h"
#include "engine/search/space.h"
#include "engine/support/files.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/serialize.h"
#include "sessions/exports/apply.h"
#include "tests/support/cuda_on_host.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/programs.h"
#include "tests/support/typed_tasks.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;
using enum DataType;
using Exacts = std::vector<Exact>;

namespace {

std::string text_of(const HostTensor& tensor) {
  return fmt::format("{} {:.21g}", facts_of(tensor.type).name, fmt::join(tensor.elements<Exact>(), " "));
}

std::vector<Computation> computations_of(DataType type, std::mt19937_64& random) {
  std::vector<Computation> all = awkward_others(type, random);
  std::ranges::copy(awkward_products({type, type}, random), std::back_inserter(all));
  if (type == Uint8) all.push_back(awkward_block_product(4, random));
  return all;
}

}  // namespace

class TypesTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;

  /// On the CPU, as CUDA on the host, and as an exported library.
  void expect(const Workload& workload, const std::vector<HostTensor>& inputs, const HostTensor& expected) {
    QCOMPARE(text_of(run_untuned(workload, inputs_of(inputs)).front()), text_of(expected));
    GivenInputs given = inputs_of(inputs);
    const Target cpu = probe_host_cpu(1);
    const Partition model = load_workload(workload, cpu, given);
    QCOMPARE(text_of(run_as_cuda_on_host(model, given).front()), text_of(expected));
    const QTemporaryDir folder;
    QCOMPARE(text_of(run_exported(model, apply_schedules(model.tasks, cpu, nullptr), cpu, given,
                                  path_in(folder, "library"))
                         .front()),
             text_of(expected));
  }

  /// The nodes read `a` and `b`. As constants, those must fold to the same.
  void expect(const std::string& nodes, const HostTensor& a, const HostTensor& b,
              const HostTensor& expected) {
    expect(onnx_.model_of(input("a", a.shape, a.type) + input("b", b.shape, b.type) + nodes), {a, b},
           expected);
    QCOMPARE(text_of(onnx_.output_of(constant("a", a) + constant("b", b) + nodes, {})), text_of(expected));
  }

  Workload file_of(const std::string& text) {
    write_file(path_in(onnx_.folder, "file.rnl"), text);
    return {path_in(onnx_.folder, "file.rnl")};
  }

  static void add_types() {
    QTest::addColumn<int>("code");
    for (const DataType type : {Float16, Bfloat16, Int8, Uint8, Int16, Int32, Uint32, Int64, Uint64})
      QTest::newRow(std::string(facts_of(type).name).c_str()) << static_cast<int>(type);
  }

 private slots:
  void integers_are_exact_at_their_own_width() {
    const auto binary = [](const char* op) { return node(op, {"a", "b"}, "y"); };
    const Exact big = 0x1p62L + 1;
    const HostTensor wide = vector_of(Int64, {big, -big, 7, -0x1p63L}),
                     other = vector_of(Int64, {big - 1, 3, -2, -1});
    expect(binary("Equal"), wide, other, vector_of(Bool, {0, 0, 0, 0}));
    expect(binary("Mul"), wide, other, vector_of(Int64, {0x1p62L, 0x1p62L - 3, -14, -0x1p63L}));
    expect(binary("Div"), wide, other, vector_of(Int64, {1, -1537228672809129301.0L, -3, -0x1p63L}));
    expect(binary("Mod"), wide, other, vector_of(Int64, {1, 1, -1, 0}));
    expect(binary("Pow"), vector_of(Int64, {3, -1, 2, 5}), vector_of(Int64, {39, 101, -1, 0}),
           vector_of(Int64, {4052555153018976267.0L, -1, 0, 1}));
    const HostTensor huge = vector_of(Uint64, {0x1p64L - 1, 5}), small = vector_of(Uint64, {2, 64});
    expect(binary("Max"), huge, small, vector_of(Uint64, {0x1p64L - 1, 64}));
    expect(node("BitShift", {"a", "b"}, "y", {{"direction", "s: 'RIGHT'"}}), huge, small,
           vector_of(Uint64, {0x1p62L - 1, 0}));
    expect(node("ReduceMin", {"a"}, "y"), huge, small, vector_of(Uint64, {5}));
    // A fused step wraps around as a stored one would.
    const HostTensor bytes = vector_of(Int8, {-128, 100, -3});
    expect(node("Abs", {"a"}, "s") + node("Neg", {"s"}, "y"), bytes, bytes,
           vector_of(Int8, {-128, -100, -3}));
    expect(node("Add", {"a", "b"}, "s") + node("Cast", {"s"}, "y", {{"to", "i: 1"}}), bytes, bytes,
           vector_of(Float32, {0, -56, -6}));
  }

  void every_16_bit_float_converts_both_ways_on_every_instruction_set() {
    for (const DataType type : {Float16, Bfloat16}) {
      HostTensor halves{{1 << 16}, type, {}};
      for (unsigned bits = 0; bits < 1U << 16U; ++bits)
        halves.bytes += {static_cast<char>(bits), static_cast<char>(bits >> 8U)};
      // Each number, the tie above it, and the floats on both sides of the tie.
      const std::vector<float> exact = halves.floats();
      std::vector<float> near;
      for (size_t at = 0; at + 1 < exact.size(); ++at) {
        const float tie = std::isinf(exact[at + 1]) ? exact[at] + (exact[at] - exact[at - 1]) / 2
                                                    : exact[at] / 2 + exact[at + 1] / 2;
        near.insert(near.end(),
                    {exact[at], tie, std::nextafter(tie, 0.0F), std::nextafter(tie, tie * 2), exact[at] * 3});
      }
      const HostTensor floats = HostTensor::of({std::ssize(near)}, near);
      const auto bytes_of = [](const std::vector<float>& values) {
        std::vector<float> plain = values;
        std::ranges::replace_if(plain, [](float value) { return std::isnan(value); }, NAN);
        return HostTensor::of({}, plain).bytes;
      };
      for (const std::string& isa : host_instruction_sets()) {
        const auto cast = [&](const HostTensor& from, DataType to) {
          GivenInputs given = inputs_of({from});
          const Target target = probe_host_cpu(1, isa);
          const Partition model = load_workload(
              onnx_.model_of(input("x", from.shape, from.type) +
                             node("Cast", {"x"}, "y", {{"to", fmt::format("i: {}", static_cast<int>(to))}})),
              target, given);
          CompiledModel compiled(model, apply_schedules(model.tasks, target, nullptr), target);
          return bytes_of(outputs_of(compiled, model.graph, given).front().floats());
        };
        QVERIFY2(cast(halves, Float32) == bytes_of(exact), isa.c_str());
        QVERIFY2(cast(floats, type) == bytes_of(HostTensor::of({}, near, type).floats()), isa.c_str());
      }
    }
    QCOMPARE(vector_of(Float16, {1, 65519, 65520, 0x1p-25L, 0x1.8p-24L}).bytes,
             std::string("\x00\x3c\xff\x7b\x00\x7c\x00\x00\x02\x00", 10));
  }

  void an_expression_file_reads_each_integer_type_exactly() {
    for (const DataType type : {Int8, Uint8, Int16, Uint16, Int32, Uint32, Int64, Uint64}) {
      const Exact most = nearest_in(type, HUGE_VAL);
      const HostTensor result =
          run_untuned(file_of(fmt::format("input {} n[2]\ny[i] = n[i] % 10 - 1 + 1", facts_of(type).name)),
                      inputs_of({vector_of(type, {most, most - 1})}))
              .front();
      QCOMPARE(text_of(result),
               text_of(vector_of(arithmetic_type(type), {std::fmod(most, 10), std::fmod(most - 1, 10)})));
    }
    expect(file_of("input int64 ids[2]\ny[i] = ids[i] % 10"), {vector_of(Int64, {1700000000123, -7})},
           vector_of(Int64, {3, 3}));
  }

  void the_numbers_of_an_expression_file_are_exact_beside_integers() {
    const auto result_of = [&](DataType type, const Exacts& values, const char* definition) {
      const Workload file = file_of(fmt::format("input {} n[2]\ny[i] = {}", facts_of(type).name, definition));
      return text_of(run_untuned(file, inputs_of({vector_of(type, values)})).front());
    };
    const Exacts ids{1700000000000000123, -7};
    QCOMPARE(result_of(Int64, ids, "n[i] % 1000000007"), "int64 100000207 1000000000");
    QCOMPARE(result_of(Int64, ids, "n[i] - 1700000000000000001 + (i + 2) // 2"),
             "int64 123 -1700000000000000007");
    QCOMPARE(result_of(Int64, ids, "where(n[i] == 1700000000000000123, 2^63 - 1, -2^63) + n[i] * 0"),
             "int64 9223372036854775807 -9223372036854775808");
    QCOMPARE(result_of(Int32, {3, INT32_MAX}, "n[i] % (2^31 - 1)"), "int32 3 0");
    QCOMPARE(result_of(Int32, {3, -1}, "n[i] * 5000000001"), "int64 15000000003 -5000000001");
    QCOMPARE(result_of(Int8, {2, 0}, "n[i] * 2^70"), "float32 2.36118324143482260685e+21 0");
    QCOMPARE(result_of(Uint64, {3, 1}, "4 + -n[i]"), "uint64 1 3");
    QCOMPARE(result_of(Uint64, {0, 200}, "sigmoid(n[i])"), "float32 0.5 1");
    QCOMPARE(result_of(Int32, {1 << 30, 1 << 30}, "mean(k; n[k]) + n[i] ^ 2 * 0"),
             "float32 1073741824 1073741824");
    QCOMPARE(result_of(Uint8, {4, 5}, "n[i] + (n[i - 1] else -1)"), "int32 3 9");
    QCOMPARE(result_of(Uint8, {4, 5}, "n[i] + (n[i - 1] else 0.5)"), "float32 4.5 9");
  }

  void an_expression_file_casts() {
    const HostTensor ids = vector_of(Int64, {0x1p40L + 1, -7});
    expect(file_of("input int64 n[2]\ny[i] = n[i] / 2 * n[i]"), {ids}, vector_of(Float32, {0x1p79L, 24.5}));
    expect(file_of("input int64 n[2]\ny[i] = int64(n[i]) * 3 // 2 + int64(n[i]) % 5"), {ids},
           vector_of(Int64, {0x1.8p40L + 1 + 2, -11 + 3}));
    expect(file_of("input uint8 b[3]\ny = min(k; int32(b[k]) * 1000)"), {vector_of(Uint8, {255, 200, 201})},
           HostTensor::of({}, Exacts{200000}, Int32));
    expect(file_of("input float16 h[2]\ny[i] = bfloat16(h[i] * 3)"), {vector_of(Float16, {257, -1})},
           vector_of(Bfloat16, {772, -3}));
    expect(file_of("input x[3]\ny[i] = uint8(round(x[i]))"), {vector_of(Float32, {2.5, 257, NAN})},
           vector_of(Uint8, {2, 1, 0}));
  }

  void an_operator_takes_a_type() {
    QCOMPARE(operator_task("dense:m=3,n=4,k=5, Type = INT8").output().type, Int32);
    QCOMPARE(operator_task("softmax:m=3,n=4,type=bfloat16").output().type, Bfloat16);
    VERIFY_CONTAINS(refusal_of([] { operator_task("softmax:m=3,n=4,type=int8"); }), "floating type");
    VERIFY_CONTAINS(refusal_of([] { operator_task("dense:m=3,n=4,k=5,type=half"); }),
                    "choose from float32, float16");
  }

  void bfloat16_is_two_raw_bytes_in_a_file() {
    write_npy(path_in(onnx_.folder, "x.npy"), vector_of(Bfloat16, {1.5, -2}));
    VERIFY_CONTAINS(read_file(path_in(onnx_.folder, "x.npy")).substr(10, 40).c_str(), "V2");
    QCOMPARE(text_of(read_tensor(path_in(onnx_.folder, "x.npy"))), "bfloat16 1.5 -2");
  }

  void random_cpu_schedules_match_the_reference_data() { add_types(); }
  void random_cpu_schedules_match_the_reference() {
    QFETCH(const int, code);
    const std::unique_ptr<Device> device = open_device(probe_host_cpu(2));
    std::mt19937_64 random(code);
    for (const std::string& isa : host_instruction_sets()) {
      const Target target = probe_host_cpu(2, isa);
      for (const Computation& computation : computations_of(static_cast<DataType>(code), random)) {
        QCOMPARE(computation_key(computation_from_json(computation_to_json(computation))),
                 computation_key(computation));
        const SearchSpace space(computation, target, false);
        for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
          const LoopNest nest = space.concrete_nest(space.random_schedule(sketch, random).value());
          const KernelImage image = compile(nest, target);
          const std::string fault =
              fault_of_kernel(computation, image, [&](std::span<void* const> parameters) {
                const std::unique_ptr<Kernel> kernel = device->load(image);
                kernel->prepare(parameters);
                kernel->run(parameters);
              });
          QVERIFY2(fault.empty(), (fault + "\n" + to_string(computation) + to_string(nest)).c_str());
        }
      }
    }
  }

  void random_gpu_schedules_match_the_reference_on_the_host_data() { add_types(); }
  void random_gpu_schedules_match_the_reference_on_the_host() {
    QFETCH(const int, code);
    std::mt19937_64 random(code);
    std::vector<std::pair<Computation, KernelImage>> cases;
    std::vector<std::string> sources;
    for (const Computation& computation : computations_of(static_cast<DataType>(code), random)) {
      const SearchSpace space(computation, example_gpu(), false);
      for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
        const LoopNest nest = space.concrete_nest(space.random_schedule(sketch, random).value());
        cases.emplace_back(computation, describe_kernel(nest));
        sources.push_back(source_of(nest, example_gpu()));
        if (sketch == 0 && why_cuda_cannot_compile(80).empty())
          QVERIFY(compile_cuda(sources.back(), 80).resources.registers > 0);
      }
    }
    const CudaOnHost host(sources);
    for (size_t c = 0; c < cases.size(); ++c) {
      const KernelImage& image = cases[c].second;
      const std::string fault =
          fault_of_kernel(cases[c].first, image, [&](std::span<void* const> parameters) {
            host.run(c, image.prepare, parameters, ThreadOrder::Backward);
            host.run(c, image.compute, parameters, ThreadOrder::Backward);
          });
      QVERIFY2(fault.empty(), (fault + "\n" + sources[c]).c_str());
    }
  }

  void a_trial_notices_an_integer_that_is_off_by_one() {
    const Target target = probe_host_cpu(1);
    const std::unique_ptr<Device> device = open_device(target);
    const Computation right = operator_task("dense:m=9,n=33,k=512,type=int8");
    Computation wrong = right;
    Stage& stage = wrong.stages.front();
    stage.result =
        stage.result + Value::index(equal(stage.axes[0].symbol() * 100 + stage.axes[1].symbol(), 417));
    const auto image_for = [&](const Computation& computation) {
      const SearchSpace space(computation, target, false);
      return compile(space.concrete_nest(space.default_schedule()), target);
    };
    const TestCase test = make_test_case(right, false);
    Harness harness(*device, test, nullptr);
    QCOMPARE(harness.load(0, image_for(right)).sampled, test.sample_values);
    const Harness::CheckResult result = harness.load(0, image_for(wrong));
    QCOMPARE(result.disputed, std::vector<int64_t>{149});
    VERIFY_CONTAINS(fault_in_outputs(test, result.sampled, result.disputed).c_str(), "element 149 ");
  }

  void a_session_remembers_its_precision() {
    const QString session = onnx_.folder.filePath("session");
    const QStringList tune{"tune",  "dense:m=8,n=16,k=8", "--target", "cpu",   "--session",
                           session, "--trials",           "1",        "--json"};
    const Outcome first = runnel_with(tune + QStringList{"--precision", " TF32"});
    // An x86 chip has integers for it.
    const bool lacks_it = !takes_integers(Precision::Tf32, probe_host_cpu());
    QCOMPARE(first.errors.contains("no tf32 instruction for this device"), lacks_it);
    QCOMPARE(runnel_with(tune).json()["precision"], "tf32");
    const Outcome run = runnel_with({"run", "dense:m=8,n=16,k=8", "--session", session, "--strict"});
    QCOMPARE(run.status, 0);
    QCOMPARE(run.errors.contains("no tf32 instruction"), lacks_it);
    VERIFY_CONTAINS(
        runnel_with({"tasks", "dense:m=8,n=16,k=8", "--precision", "tf32", "--target", "cuda:rtx_titan"})
            .errors,
        "no tf32 instruction for this device");
    const Outcome other = runnel_with(tune + QStringList{"--precision", "exact"});
    QCOMPARE(other.status, 2);
    VERIFY_CONTAINS(other.errors, "has the precision tf32, not exact");
    QCOMPARE(runnel_with({"tasks", "dense:m=8,n=16,k=8", "--precision", "int3"}).status, 2);
  }
};

QTEST_GUILESS_MAIN(TypesTest)
#include "types_test.moc"
