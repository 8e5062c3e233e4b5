#include <fmt/format.h>

#include <cmath>

#include "tests/support/onnx_fixture.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;

namespace {

constexpr uint64_t kSeeds = 60;

/// One spatial dimension, worked out from ONNX's text and with none of Runnel's operators.
struct Side {
  int64_t size, taps, stride, dilation, before, after, extra;
  int64_t outputs = 0;

  int64_t reach() const { return (taps - 1) * dilation + 1; }

  void settle(const std::string& padding, bool transposed, bool ceil_mode) {
    if (padding != "NOTSET") before = after = 0;
    const int64_t full = (size - 1) * stride + reach() + extra;
    if (padding.starts_with("SAME")) {
      outputs = transposed ? size * stride : (size + stride - 1) / stride;
      const int64_t total =
          std::max<int64_t>(transposed ? full - outputs : (outputs - 1) * stride + reach() - size, 0);
      before = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
      after = total - before;
      return;
    }
    outputs = transposed ? full - before - after
                         : (size + before + after - reach() + (ceil_mode ? stride - 1 : 0)) / stride + 1;
    if (ceil_mode && (outputs - 1) * stride >= size + before) --outputs;
  }

  /// The input position that a tap joins with an output position, or far outside if there is none.
  int64_t source(int64_t output, int64_t tap, bool transposed) const {
    if (!transposed) return output * stride + tap * dilation - before;
    const int64_t scaled = output + before - tap * dilation;
    return scaled % stride == 0 ? scaled / stride : -1000;
  }
};

struct Case {
  Case(std::string kind, uint64_t seed) : type(std::move(kind)), random(seed) {
    padding = std::array{"NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}[between(0, 5)];
    ceil_mode = is_pool() && padding == "NOTSET" && between(0, 1) == 1;
    counts_pads = between(0, 1) == 1;
    groups = between(1, 3);
    channels = is_pool() ? 1 : between(1, 4);
    filters = is_pool() ? 1 : between(1, 5);
    for (Side& side : sides) {
      const int64_t taps = between(1, 3);
      const int64_t stride = between(1, 3);
      side = {between(5, 12),
              taps,
              stride,
              between(1, 2),
              between(0, taps - 1),
              between(0, taps - 1),
              is_transposed() ? between(0, stride - 1) : 0};
      side.settle(padding, is_transposed(), ceil_mode);
    }
    x = whole_numbers(element_count(input_shape()));
    w = whole_numbers(groups * channels * filters * sides[0].taps * sides[1].taps);
  }

  bool is_pool() const { return type.ends_with("Pool"); }
  bool is_transposed() const { return type == "ConvTranspose"; }
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % static_cast<uint64_t>(high - low + 1));
  }
  std::vector<float> whole_numbers(int64_t count) {
    std::vector<float> values(static_cast<size_t>(count));
    for (float& value : values) value = static_cast<float>(between(-9, 9));
    return values;
  }
  Shape input_shape() const { return {2, groups * channels, sides[0].size, sides[1].size}; }
  Shape output_shape() const { return {2, groups * filters, sides[0].outputs, sides[1].outputs}; }

  std::string graph() const {
    const auto both = [&](int64_t Side::* field) { return ints({sides[0].*field, sides[1].*field}); };
    Attributes attributes{{"kernel_shape", both(&Side::taps)},
                          {"strides", both(&Side::stride)},
                          {"dilations", both(&Side::dilation)},
                          {"auto_pad", "s: '" + padding + "'"}};
    if (padding == "NOTSET") {
      attributes.emplace_back("pads",
                              ints({sides[0].before, sides[1].before, sides[0].after, sides[1].after}));
    }
    if (ceil_mode) attributes.emplace_back("ceil_mode", "i: 1");
    if (type == "AveragePool" && counts_pads) attributes.emplace_back("count_include_pad", "i: 1");
    if (is_pool()) return input("x", input_shape()) + node(type, {"x"}, "y", attributes);
    attributes.emplace_back("group", fmt::format("i: {}", groups));
    if (is_transposed()) attributes.emplace_back("output_padding", both(&Side::extra));
    const Shape shape{groups * (is_transposed() ? channels : filters), is_transposed() ? filters : channels,
                      sides[0].taps, sides[1].taps};
    return input("x", input_shape()) + floats("w", shape, w) + node(type, {"x", "w"}, "y", attributes);
  }

  double element(int64_t image, int64_t k, int64_t row, int64_t column) const {
    const auto& [high, wide] = sides;
    double sum = 0;
    double largest = -HUGE_VAL;
    int count = 0;
    for (int64_t step = 0; step < channels * high.taps * wide.taps; ++step) {
      const int64_t tap = step % (high.taps * wide.taps);
      const int64_t c = step / (high.taps * wide.taps);
      const int64_t h = high.source(row, tap / wide.taps, is_transposed());
      const int64_t v = wide.source(column, tap % wide.taps, is_transposed());
      const bool inside = h >= 0 && h < high.size && v >= 0 && v < wide.size;
      count += inside || (counts_pads && h < high.size + high.after && v < wide.size + wide.after) ? 1 : 0;
      if (!inside) continue;
      const int64_t channel = k / filters * channels + c;
      const double value = x[((image * groups * channels + channel) * high.size + h) * wide.size + v];
      const int64_t filter = is_transposed() ? channel * filters + k % filters : k * channels + c;
      sum += is_pool() ? value : value * w[filter * high.taps * wide.taps + tap];
      largest = std::max(largest, value);
    }
    return type == "MaxPool" ? largest : is_pool() ? sum / count : sum;
  }

  std::vector<double> expected() const {
    const Shape y = output_shape();
    std::vector<double> values;
    values.reserve(static_cast<size_t>(element_count(y)));
    for (int64_t at = 0; at < element_count(y); ++at) {
      values.push_back(
          element(at / y[3] / y[2] / y[1], at / y[3] / y[2] % y[1], at / y[3] % y[2], at % y[3]));
    }
    return values;
  }

  std::string type;
  std::mt19937_64 random;
  std::string padding;
  bool ceil_mode, counts_pads;
  int64_t groups, channels, filters;
  std::array<Side, 2> sides{};
  std::vector<float> x, w;
};

}  // namespace

class WindowsTest : public QObject {
  Q_OBJECT

 private slots:
  void random_attributes_match_plain_loops_data() {
    QTest::addColumn<QString>("type");
    for (const char* type : {"Conv", "ConvTranspose", "MaxPool", "AveragePool"}) QTest::newRow(type) << type;
  }

  void random_attributes_match_plain_loops() {
    QFETCH(const QString, type);
    const OnnxFixture fixture;
    for (uint64_t seed = 0; seed < kSeeds; ++seed) {
      const Case sample(type.toStdString(), seed);
      const HostTensor y = fixture.output_of(sample.graph(), {tensor_of(sample.input_shape(), sample.x)});
      QVERIFY2(y.shape == sample.output_shape() && relative_error(y.floats(), sample.expected()) < 1e-6,
               fmt::format("seed {}: {}", seed, sample.graph()).c_str());
    }
  }
};

QTEST_APPLESS_MAIN(WindowsTest)
#include "windows_test.moc"
