#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/import/operator_string.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/operators.h"
#include "engine/tensor/reference.h"
#include "engine/tensor/serialize.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::operators;
using namespace runnel::testing;
using Doubles = std::vector<double>;

class TensorTest : public QObject {
  Q_OBJECT

 private slots:
  void matrix_products() {
    QCOMPARE(evaluate(dense(2, 2, 3), {{1, 2, 3, 4, 5, 6}, {1, 0, -1, 2, 2, 2}}), (Doubles{-2, 12, -2, 30}));
    QCOMPARE(evaluate(matmul({2, 1, 2}, {2, 2}), {{1, 2, 3, 4}, {1, 10, 100, 1000}}),
             (Doubles{201, 2010, 403, 4030}));
  }

  void convolutions() {
    // Stride 2, dilation 2, one pad in front: the taps are at -1 and 1, then 1 and 3.
    QCOMPARE(evaluate(convolution({1, 1, 5}, 1, {{2, 2, 2, 1, 0}}), {{1, 2, 3, 4, 5}, {1, 10}}),
             (Doubles{20, 42}));
    QCOMPARE(evaluate(convolution({1, 2, 2}, 4, {{1}}, 2), {{1, 2, 3, 4}, {1, 2, 10, 20}}),
             (Doubles{1, 2, 2, 4, 30, 40, 60, 80}));
  }

  void transposed_convolution_scatters_each_input() {
    for (uint64_t seed = 0; seed < 100; ++seed) {
      std::mt19937_64 random(seed);
      const auto upto = [&](int64_t most) {
        return static_cast<int64_t>(random() % static_cast<uint64_t>(most + 1));
      };
      const Window window{1 + upto(3), 1 + upto(2), 1 + upto(2), upto(2), upto(2) - 1};
      const Computation computation = transposed_convolution({1, 2, 5}, 2, {window}, 2);
      const auto arguments = random_arguments(computation, random, true);
      const int64_t size = computation.output().shape[2];
      Doubles expected(static_cast<size_t>(2 * size));
      for (int64_t at = 0; at < 10 * window.size; ++at) {
        const int64_t channel = at / window.size / 5;
        const int64_t position =
            at / window.size % 5 * window.stride + at % window.size * window.dilation - window.pad_before;
        if (position < 0 || position >= size) continue;
        expected[channel * size + position] +=
            arguments[0][at / window.size] * arguments[1][channel * window.size + at % window.size];
      }
      QVERIFY2(evaluate(canonicalize(computation), arguments) == expected,
               qPrintable(QString("seed %1").arg(seed)));
    }
  }

  void pools() {
    const std::vector<float> x{-4, -2, -6, -8};
    const Window padded{3, 2, 1, 1, 1};
    QCOMPARE(evaluate(pool({1, 1, 4}, {padded}, Pooling::Max), {x}), (Doubles{-2, -2}));
    QCOMPARE(evaluate(pool({1, 1, 4}, {padded}, Pooling::Average), {x}), (Doubles{-3, -16.0 / 3}));
    QCOMPARE(evaluate(pool({1, 1, 4}, {padded}, Pooling::AverageCountingPads, true), {x}),
             (Doubles{-2, -16.0 / 3, -4}));
  }

  void reductions_and_norms() {
    const std::vector<float> x{1, 3, -2, 6};
    QCOMPARE(evaluate(reduce({2, 2}, {0}, Reduction::Max), {x}), (Doubles{1, 6}));
    QCOMPARE(evaluate(reduce({2, 2}, {0, 1}, Reduction::Mean), {x}), (Doubles{2}));
    QCOMPARE(evaluate(layer_norm({2, 2}, 1, 0), {x}), (Doubles{-1, 1, -1, 1}));
    const Doubles shares = evaluate(softmax({1, 2}, {1}), {{1000, 1002}});
    QCOMPARE(shares[0], 1 / (1 + std::exp(2.0)));
    QCOMPARE(shares[0] + shares[1], 1.0);
  }

  void elementwise_broadcasts() {
    const auto difference = [](const std::vector<Value>& v) { return v[0] - v[1]; };
    QCOMPARE(evaluate(elementwise({{"x", {2, 1}}, {"z", {3}}}, difference), {{10, 20}, {1, 2, 3}}),
             (Doubles{9, 8, 7, 19, 18, 17}));
    VERIFY_CONTAINS(refusal_of([&] { elementwise({{"x", {2}}, {"z", {3}}}, difference); }),
                    "do not broadcast");
  }

  void a_pointwise_convolution_becomes_a_matrix_product() {
    const Computation original = convolution({1, 3, 4, 5}, 6, {{1}, {1}});
    const Computation canonical = canonicalize(original);
    QCOMPARE(to_string(canonical), "y[k, hw] = sum(c<3; x[c, hw] * w[k, c])  for k<6, hw<20\n");
    std::mt19937_64 random(0);
    const auto arguments = random_arguments(original, random, true);
    QCOMPARE(evaluate(canonical, arguments), evaluate(original, arguments));
  }

  void the_stored_form_reads_back() {
    std::mt19937_64 random(0);
    for (const std::string& kind : computation_kinds()) {
      const Computation original = awkward_computation(kind, random);
      const Computation restored =
          computation_from_json(nlohmann::json::parse(computation_to_json(original).dump()));
      QCOMPARE(to_string(restored), to_string(original));
      QCOMPARE(computation_key(restored), computation_key(original));
    }
  }

  void validation_finds_bad_indices() {
    Computation shifted = dense(2, 2, 2);
    shifted.stages[0].term = load("x", {Formula::symbol("m") + 1, 0});
    VERIFY_CONTAINS(refusal_of([&] { validate(shifted); }), "reaches outside");
    Computation partial = dense(2, 2, 2);
    partial.stages[0].target.indices[1] = 0;
    VERIFY_CONTAINS(refusal_of([&] { validate(partial); }), "exactly once");
  }

  void operator_strings_ignore_case_spaces_and_order() {
    QCOMPARE(computation_key(operator_task(" Dense: K=5, m = 3,n=4, ")),
             computation_key(operator_task("dense:m=3,n=4,k=5")));
  }

  void bad_operator_strings_name_the_fault() {
    const std::vector<std::pair<const char*, const char*>> cases{
        {"dense:m=0,n=4,k=4", "m = 0"},
        {"dense:m=4,n=4", "'k' is missing"},
        {"dense:m=4,n=4,k=4,q=1", "'q' is not one of"},
        {"dense:m=4,m=5", "twice"},
        {"dense:m=4.5,n=4,k=4", "not a whole number"},
        {"dense:m=99999999999999999999,n=1,k=1", "too large"},
        {"dense:m=100000,n=100000,k=1", "too large"},
        {"dense:m=40000,n=40000,k=40000", "operations"},
        {"conv2d:c=4,h=2,w=2,k=4,r=5", "does not fit"},
        {"conv2d:c=4,h=8,w=8,k=6,r=1,groups=4", "must divide"},
        {"fft:n=8", "unknown operator 'fft'"}};
    for (const auto& entry : cases) {
      VERIFY_CONTAINS(refusal_of([&] { operator_task(entry.first); }), entry.second);
    }
  }
};

QTEST_APPLESS_MAIN(TensorTest)
#include "tensor_test.moc"
