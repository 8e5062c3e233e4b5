// The kinds of fault that the models of faults/ stand for: empty axes, large integers, 16-bit floats and
// holes in images.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "tests/support/onnx_fixture.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;
using enum DataType;
using Numbers = std::vector<Exact>;

namespace {

HostTensor zeros(const Shape& shape, DataType type = Float32) {
  return HostTensor::of(shape, Numbers(element_count(shape)), type);
}

/// Such as "2x1: 3 nan".
std::string text_of(const HostTensor& tensor) {
  Numbers values = tensor.elements<Exact>();
  for (Exact& value : values) value = std::isnan(value) ? NAN : value + 0;
  return fmt::format("{}: {:.19g}", shape_text(tensor.shape), fmt::join(values, " "));
}

std::string cast(const std::string& from, DataType type, const std::string& to) {
  return node("Cast", {from}, to, {whole("to", static_cast<int>(type))});
}

}  // namespace

class EdgeCasesTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;

  /// `flags` give the ranges, which must be followed.
  std::string result_of(const std::string& graph, const std::vector<HostTensor>& inputs,
                        const std::vector<std::string>& flags = {}) const {
    Workload model = onnx_.model_of(graph);
    model.dimensions = parse_dimensions(flags);
    GivenInputs given = inputs_of(inputs);
    given.keep_ranges();
    return text_of(run_untuned(model, given).front());
  }

 private slots:
  void each_reducer_has_its_result_for_no_terms() {
    const auto reduced = [&](const char* type, DataType elements) {
      return result_of(open_input("x", {"1", "n"}, elements) + integers("from", {1}, {4}) +
                           integers("to", {1}, {99}) + integers("axis", {1}, {1}) +
                           node("Slice", {"x", "from", "to", "axis"}, "s") + node(type, {"s", "axis"}, "y"),
                       {zeros({1, 3}, elements)}, {"n=1..40"});
    };
    QCOMPARE(reduced("ReduceL2", Float32), "1x1: 0");
    QCOMPARE(reduced("ReduceMean", Float32), "1x1: nan");
    QCOMPARE(reduced("ReduceMax", Float16), "1x1: -inf");
    QCOMPARE(reduced("ReduceMin", Float32), "1x1: inf");
    QCOMPARE(reduced("ReduceLogSumExp", Float32), "1x1: -inf");
    QCOMPARE(reduced("ReduceMax", Int8), "1x1: -128");
    QCOMPARE(reduced("ReduceMin", Int8), "1x1: 127");
    QCOMPARE(reduced("ReduceMax", Bool), "1x1: 0");
    QCOMPARE(reduced("ReduceMin", Int64), "1x1: 9223372036854775807");
  }

  void nothing_is_taken_from_an_empty_axis() {
    const auto padded = [](const char* mode) {
      return open_input("x", {"2", "n"}) + integers("pads", {4}, {0, 1, 0, 0}) +
             node("Pad", {"x", "pads"}, "y", {word("mode", mode)});
    };
    const std::string peak = open_input("x", {"2", "n"}) + node("ArgMax", {"x"}, "y", {whole("axis", 1)});
    for (const char* flag : {"n=0", "n=0..4"}) {
      for (const std::string& graph : {padded("wrap"), padded("edge"), peak}) {
        const QString refusal = refusal_of([&] { result_of(graph, {zeros({2, 0})}, {flag}); });
        VERIFY_CONTAINS(refusal, "the length of axis 1 in");
        VERIFY_CONTAINS(refusal, "node 'y' is 0, but must be from 1");
      }
      QCOMPARE(result_of(padded("constant"), {zeros({2, 0})}, {flag}), "2x1: 0 0");
    }
    QCOMPARE(result_of(padded("wrap"), {tensor_of({2, 2}, {1, 2, 3, 4})}, {"n=0..4"}), "2x3: 2 1 2 4 3 4");
    VERIFY_CONTAINS(refusal_of([] { return Size(3) % 0; }), "divides by a size of 0");
  }

  void a_target_of_zero_copies_in_the_runs_where_it_is_zero() {
    const auto shape_at = [&](int64_t n, const std::vector<std::string>& target, int allows_zero = 0) {
      return result_of(open_input("x", {"n", "8", "n"}) + node("Shape", {"x"}, "n", {whole("end", 1)}) +
                           integers("open", {1}, {-1}) + integers("eight", {1}, {8}) +
                           node("Concat", target, "target", {whole("axis", 0)}) +
                           node("Reshape", {"x", "target"}, "r", {whole("allowzero", allows_zero)}) +
                           node("Shape", {"r"}, "y"),
                       {zeros({n, 8, n})}, {"n=0..500"});
    };
    QCOMPARE(shape_at(0, {"open", "n"}), "2: 0 8");
    QCOMPARE(shape_at(3, {"open", "n"}), "2: 24 3");
    QCOMPARE(shape_at(0, {"n", "n", "eight"}), "3: 0 8 8");
    QCOMPARE(shape_at(1, {"n", "n", "eight"}), "3: 1 1 8");
    QCOMPARE(shape_at(0, {"n", "n", "eight"}, 1), "3: 0 0 8");
  }

  void shape_arithmetic_keeps_all_64_bits() {
    const auto beside_a_size = [&](int64_t number, const std::string& nodes) {
      return result_of(open_input("x", {"n"}) + node("Shape", {"x"}, "n") + integers("c", {1}, {number}) +
                           integers("seven", {1}, {7}) +
                           node("Concat", {"n", "c"}, "both", {whole("axis", 0)}) + nodes,
                       {zeros({3})}, {"n=1..40"});
    };
    QCOMPARE(beside_a_size(INT64_MIN, node("Identity", {"both"}, "y")), "2: 3 -9223372036854775808");
    QCOMPARE(beside_a_size(INT64_MAX - 9, node("Add", {"both", "seven"}, "y")), "2: 10 9223372036854775805");
    QCOMPARE(beside_a_size(INT64_MAX, node("Add", {"n", "c"}, "y")), "1: -9223372036854775806");
    QCOMPARE(beside_a_size(2000000011, node("Mul", {"both", "both"}, "y")), "2: 9 4000000044000000121");
    QCOMPARE(beside_a_size(2000000011, node("Mul", {"n", "c"}, "p") + node("Div", {"p", "seven"}, "y")),
             "1: 857142861");
    QCOMPARE(beside_a_size(5000000001, node("Max", {"n", "c"}, "y")), "1: 5000000001");
    QCOMPARE(beside_a_size(INT32_MAX, cast("both", Int32, "y")), "2: 3 2147483647");
    QCOMPARE(beside_a_size(5000000001, cast("both", Int32, "y")), "2: 3 705032705");
    // The largest integer still decides a shape.
    QCOMPARE(beside_a_size(INT64_MAX, integers("starts", {2}, {1, 0}) + integers("column", {2}, {-1, 1}) +
                                          node("Reshape", {"x", "column"}, "r") +
                                          node("Slice", {"r", "starts", "both"}, "y")),
             "2x1: 0 0");
  }

  void a_range_counts_exactly() {
    const auto range = [&](int64_t start, int64_t end, int64_t step) {
      return result_of(integers("a", {}, {start}) + integers("b", {}, {end}) + integers("c", {}, {step}) +
                           node("Range", {"a", "b", "c"}, "y"),
                       {});
    };
    QCOMPARE(range(INT64_MAX, INT64_MAX - 3, -2), "2: 9223372036854775807 9223372036854775805");
    QCOMPARE(range(0, (int64_t{1} << 62) + 1, int64_t{1} << 62), "2: 0 4611686018427387904");
  }

  void a_power_of_integers_wraps_around_like_their_product() {
    const Numbers bases{3, -7, 6, 127, -1, 5, 0}, exponents{64, 65, 64, 1000003, 5000000001, 63, 200};
    for (const DataType type : {Int8, Int16, Int32, Int64}) {
      Numbers powers;
      for (size_t at = 0; at < bases.size(); ++at) {
        uint64_t power = 1, square = bits_of(bases[at]);
        for (uint64_t left = bits_of(exponents[at]); left > 0; left /= 2, square *= square)
          power *= left % 2 == 1 ? square : 1;
        powers.push_back(wrapped_in(type, power));
      }
      QCOMPARE(result_of(input("x", {7}, type) + input("e", {7}, Int64) + node("Pow", {"x", "e"}, "y"),
                         {vector_of(type, bases), vector_of(Int64, exponents)}),
               text_of(vector_of(type, powers)));
    }
  }

  void the_steps_of_one_operator_are_not_rounded_when_they_fold() {
    QCOMPARE(result_of(constant("w", vector_of(Float16, {300, 400})) + node("ReduceL2", {"w"}, "y"), {}),
             "1: 500");
    const HostTensor large = HostTensor::of({1, 1}, Numbers{40000}, Float16);
    QCOMPARE(
        result_of(input("x", {1, 1}, Float16) + constant("w", HostTensor::of({1, 1}, Numbers{-1}, Float16)) +
                      constant("c", large) + node("Gemm", {"x", "w", "c"}, "y", {real("beta", 2)}),
                  {large}),
        "1x1: 40000");
    // The model itself gives this product its type.
    QCOMPARE(result_of(input("x", {1, 1}, Float16) + constant("c", large) + node("Add", {"c", "c"}, "p") +
                           node("Sub", {"p", "x"}, "y"),
                       {large}),
             "1x1: inf");
  }

  void a_batch_norm_cancels_a_bias_in_every_type() {
    for (const DataType type : {Float32, Float16, Bfloat16}) {
      const auto number = [&](const char* name, Exact value) {
        return constant(name, vector_of(type, {value}));
      };
      const std::string graph = input("x", {1, 1}, type) +
                                constant("w", HostTensor::of({1, 1}, Numbers{512}, type)) +
                                number("b", 21.5) + number("gain", 1) + number("shift", 0.5) +
                                number("variance", 0) + node("Gemm", {"x", "w", "b"}, "p") +
                                node("BatchNormalization", {"p", "gain", "shift", "b", "variance"}, "y");
      QCOMPARE(result_of(graph, {zeros({1, 1}, type)}), "1x1: 0.5");
      QCOMPARE(onnx_.partition_of(graph).graph.nodes.size(), 1);
    }
  }

  void a_test_sees_a_half_as_the_model_holds_it() {
    // The squares are 90,000, and 9.0117 that rounds to 9.0156.
    const auto tested = [&](const std::string& nodes) {
      return result_of(input("x", {2}, Float16) + constant("near", vector_of(Float16, {9.015625})) +
                           node("Mul", {"x", "x"}, "p") + nodes,
                       {vector_of(Float16, {300, 3.001953125})});
    };
    QCOMPARE(tested(cast("p", Float32, "wide") + node("IsInf", {"wide"}, "y")), "2: 1 0");
    QCOMPARE(tested(node("Sub", {"p", "p"}, "d") + node("IsNaN", {"d"}, "y")), "2: 1 0");
    QCOMPARE(tested(node("Transpose", {"p"}, "t") + node("Equal", {"t", "near"}, "y")), "2: 0 1");
    QCOMPARE(tested(node("Less", {"p", "near"}, "y")), "2: 0 0");
    QCOMPARE(tested(node("Div", {"near", "p"}, "q") + cast("q", Bool, "y")), "2: 0 1");
    // Where nothing tests it, a value keeps its width.
    QCOMPARE(tested(node("Div", {"p", "x"}, "y")), "2: 300 3.001953125");
  }

  void a_hole_reaches_only_the_pixels_that_are_made_from_it() {
    for (const char* flag : {"n=4", "n=1..9"}) {
      const auto enlarged = [&](const char* mode, const char* coordinates, float hole) {
        return result_of(open_input("x", {"n"}) + floats("scales", {1}, {2}) +
                             node("Resize", {"x", "", "scales"}, "y",
                                  {word("mode", mode), word("coordinate_transformation_mode", coordinates)}),
                         {tensor_of({4}, {4, 8, hole, 0})}, {flag});
      };
      QCOMPARE(enlarged("linear", "half_pixel", NAN), "8: 4 5 7 nan nan nan nan 0");
      QCOMPARE(enlarged("linear", "asymmetric", INFINITY), "8: 4 6 8 inf inf inf 0 0");
      QCOMPARE(enlarged("cubic", "asymmetric", NAN), "8: 4 nan 8 nan nan nan 0 nan");
      const auto transposed = [&](const Attributes& attributes) {
        return result_of(open_input("x", {"1", "1", "n"}) + floats("w", {1, 1, 3}, {1, 2, 3}) +
                             node("ConvTranspose", {"x", "w"}, "y", attributes),
                         {tensor_of({1, 1, 4}, {1, INFINITY, 1, 1})}, {flag});
      };
      QCOMPARE(transposed({list("strides", {2})}), "1x1x9: 1 2 inf inf inf 2 4 2 3");
      QCOMPARE(transposed({list("strides", {4}), list("pads", {1, 2})}),
               "1x1x12: 2 3 0 inf inf inf 0 1 2 3 0 1");
      QCOMPARE(transposed({list("dilations", {2})}), "1x1x8: 1 inf 3 inf 5 inf 3 3");
    }
    QCOMPARE(result_of(input("x", {1, 1, 1, 3}) + floats("grid", {1, 1, 3, 2}, {-1, 0, -0.5, 0, 1, 0}) +
                           node("GridSample", {"x", "grid"}, "y", {whole("align_corners", 1)}),
                       {tensor_of({1, 1, 1, 3}, {4, NAN, 8})}),
             "1x1x1x3: 4 nan 8");
  }

  void a_hole_stays_in_its_place_in_a_transposed_operator() {
    GivenInputs given = inputs_of({tensor_of({1, 1, 1, 4}, {1, INFINITY, 1, 1})});
    given.add("w", "the weights", [] { return tensor_of({1, 1, 1, 3}, {1, 2, 3}); });
    const std::vector<float> expected{1, 2, INFINITY, INFINITY, INFINITY, 2, 4, 2, 3};
    QCOMPARE(run_untuned({"conv2d_transpose:c=1,h=1,w=4,k=1,r=1,s=3,stride=2"}, given).front().floats(),
             expected);
  }
};

QTEST_APPLESS_MAIN(EdgeCasesTest)
#include "edge_cases_test.moc"
