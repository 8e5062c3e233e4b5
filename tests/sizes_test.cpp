// Formulas of named sizes, and what the user may write for a dimension.

#include <fmt/format.h>

#include <random>

#include "engine/formula/polynomial.h"
#include "engine/formula/print.h"
#include "engine/formula/stored_form.h"
#include "engine/graph/dimensions.h"
#include "tests/support/testing.h"

using namespace runnel;
using namespace runnel::testing;

class SizesTest : public QObject {
  Q_OBJECT

  const Size rows_{Formula::size("rows", {0, 11})}, side_{Formula::size("side", {3, 9})};

  /// A size, and the same arithmetic on plain integers.
  struct Drawn {
    Size size;
    std::function<int64_t(int64_t, int64_t)> value;
  };

  Drawn draw(std::mt19937_64& random, int depth) const {
    const auto number = static_cast<int64_t>(1 + random() % 5);
    if (depth == 0) {
      switch (random() % 3) {
        case 0: return {rows_, [](int64_t rows, int64_t) { return rows; }};
        case 1: return {side_, [](int64_t, int64_t side) { return side; }};
        default: return {number, [=](int64_t, int64_t) { return number; }};
      }
    }
    const Drawn a = draw(random, depth - 1), b = draw(random, static_cast<int>(random() % depth));
    const auto both = [&](const Size& size, auto combine) {
      return Drawn{size, [=](int64_t rows, int64_t side) {
                     return combine(a.value(rows, side), b.value(rows, side));
                   }};
    };
    switch (random() % 7) {
      case 0: return both(a.size + b.size, std::plus());
      case 1:
        return both(larger(a.size - b.size, 0),
                    [](int64_t x, int64_t y) { return std::max<int64_t>(x - y, 0); });
      case 2: return both(a.size * b.size, std::multiplies());
      case 3: return both(a.size / number, [=](int64_t x, int64_t) { return x / number; });
      case 4: return both(a.size % number, [=](int64_t x, int64_t) { return x % number; });
      case 5: return both(a.size / (b.size + 1), [](int64_t x, int64_t y) { return x / (y + 1); });
      default: return both(smaller(a.size, b.size), [](int64_t x, int64_t y) { return std::min(x, y); });
    }
  }

 private slots:
  void arithmetic_bounds_and_proofs_hold_at_every_size() {
    int proofs = 0;
    for (uint64_t seed = 0; seed < 600; ++seed) {
      std::mt19937_64 random(seed);
      const Drawn a = draw(random, 3), b = draw(random, 2);
      const Size stored = nlohmann::json(a.size).get<Size>();
      const bool is_at_least = never_negative((a.size - b.size).formula());
      const int64_t divisor = common_divisor(a.size, 60);
      proofs += is_at_least ? 1 : 0;
      for (int64_t rows = 0; rows <= 11; ++rows) {
        for (int64_t side = 3; side <= 9; ++side) {
          const int64_t value = a.value(rows, side);
          QVERIFY2(at_sizes(stored, {{"rows", rows}, {"side", side}}) == value &&
                       value >= a.size.smallest() && value <= a.size.largest() && value % divisor == 0 &&
                       (!is_at_least || value >= b.value(rows, side)),
                   fmt::format("seed {}: {} at {}, {}", seed, a.size, rows, side).c_str());
        }
      }
    }
    QVERIFY(proofs > 100);
  }

  void equal_sizes_are_recognised_however_they_are_written() {
    QVERIFY((rows_ + side_) * 4 - side_ * 4 == 4 * rows_);
    QVERIFY(((side_ + 1) / 2 + 1) / 2 == (side_ + 3) / 4);
    QVERIFY(rows_ * side_ * 6 / (side_ * 3) == 2 * rows_);
    QVERIFY(smaller(side_, 512) == side_ && rows_ != side_);
  }

  void a_size_is_never_frozen_by_accident() {
    VERIFY_CONTAINS(refusal_of([&] { return static_cast<int64_t>(rows_); }), "rows");
    VERIFY_CONTAINS(refusal_of([&] { return rows_ < side_; }), "side");
    QVERIFY(side_ > 2 && side_ < rows_ + 10);
  }

  void dimensions_are_read_as_people_type_them() {
    QCOMPARE(parse_dimensions({" length = 1 .. 256 ", "all=past + 2*new", "one=7..7"}),
             (DimensionBindings{
                 {"length", SizeRange{1, 256}}, {"all", parse_dimension("past + 2*new", "")}, {"one", 7}}));
    for (const char* item : {"n=9..1", "n=1..", "n=..4", "n=-1..4", "n=1...4", "n=1..99999999999999999999"})
      VERIFY_CONTAINS(refusal_of([&] { parse_dimensions({item}); }), "should give a range as A..B");
    for (const char* item : {"n=1-256", "n=1:256", "n=", "1..4", "n=a+"})
      VERIFY_CONTAINS(refusal_of([&] { parse_dimensions({item}); }), "NAME=A..B");
    VERIFY_CONTAINS(refusal_of([] { parse_typical({"n=1,,2"}); }), "NAME=N,N,...");
  }

  void typical_sizes_are_spread_or_given() {
    const NamedSizes sizes{{"batch", {1, 4}}, {"length", {1, 256}}};
    const auto text = [&](const TypicalSizes& typical) {
      QStringList points;
      for (const SizeValues& point : typical_points(sizes, typical))
        points << fmt::format("{}x{}", point.at("batch"), point.at("length")).c_str();
      return points.join(' ');
    };
    QCOMPARE(text({}), "1x1 1x5 3x17 4x65 4x255");
    QCOMPARE(text(parse_typical({"batch=1", "length=8, 40"})), "1x8 1x40");
    VERIFY_CONTAINS(refusal_of([&] { text({{"length", {300}}}); }),
                    "'length' is 300, outside the range 1..256");
    VERIFY_CONTAINS(refusal_of([&] { text({{"width", {3}}}); }), "'width' has typical sizes, but no range");
  }
};

QTEST_APPLESS_MAIN(SizesTest)
#include "sizes_test.moc"
