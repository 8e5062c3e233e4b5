#include "engine/backend/cpu/llvm/functions.h"

#include <llvm/IR/Module.h>

#include <array>
#include <cmath>
#include <numbers>

namespace runnel::llvm_codegen {
namespace {

bool is_double(Real x) { return x.value->getType()->getScalarType()->isDoubleTy(); }

Real converted(Real x, llvm::Type* element) {
  return {*x.builder, x.builder->CreateFPCast(x.value, x.value->getType()->getWithNewType(element))};
}
Real to_double(Real x) { return converted(x, x.builder->getDoubleTy()); }
Real to_float(Real x) { return converted(x, x.builder->getFloatTy()); }

llvm::Value* bits_of(Real x) {
  llvm::Type* type = x.value->getType();
  return x.builder->CreateBitCast(x.value,
                                  type->getWithNewType(x.builder->getIntNTy(is_double(x) ? 64 : 32)));
}
Real from_bits(llvm::Value* bits, Real kind) {
  return {*kind.builder, kind.builder->CreateBitCast(bits, kind.value->getType())};
}
llvm::Value* integer_like(const llvm::Value* other, uint64_t number) {
  return llvm::ConstantInt::get(other->getType(), number);
}

Real with_sign_of(Real magnitude, Real sign) {
  return {*sign.builder, sign.builder->CreateCopySign(magnitude.value, sign.value)};
}
Real clamp(Real x, double low, double high) { return min(max(x, x.like(low)), x.like(high)); }

/// The highest power comes first.
Real polynomial(Real x, const std::vector<double>& coefficients) {
  Real sum = x.like(coefficients.front());
  for (size_t at = 1; at < coefficients.size(); ++at) sum = sum * x + coefficients[at];
  return sum;
}

/// 1 / n! for n from `highest` down in steps of `step`.
std::vector<double> inverse_factorials(int highest, int step) {
  std::vector<double> terms;
  for (int n = highest; n >= 0; n -= step) terms.push_back(1 / std::tgamma(n + 1));
  return terms;
}

/// exp(x) = 2^(n - 1) 2 exp(r), where n is the nearest integer to x / ln 2, and `twice_exp` is a polynomial
/// in r. The exponent's field must have room for n - 1.
Real exponential(Real x, const std::vector<double>& twice_exp) {
  // Adding this rounds to an integer, and leaves the exponent's field in the low bits.
  const Real rounder = x.like(is_double(x) ? 0x1.8p52 + 1022 : 0x1.8p23 + 126);
  const Real shifted = x * std::numbers::log2e + rounder;
  const Real n = shifted - rounder;
  // ln 2 in two parts, of which the first has so few bits that n times it is exact.
  constexpr double kLn2High = 0x1.63p-1;
  return polynomial(n * (kLn2High - std::numbers::ln2) + (n * -kLn2High + x), twice_exp) *
         from_bits(x.builder->CreateShl(bits_of(shifted), is_double(x) ? 52 : 23), x);
}

/// Of a double that was a float. With x = 2^n m and s = (m - 1) / (m + 1), ln m = 2 (s + s^3 / 3 + ...).
Real logarithm(Real x, int terms) {
  llvm::IRBuilder<>& b = *x.builder;
  // Measured from the root of a half, m lands within that factor of 1.
  llvm::Value* exponent = b.CreateAShr(b.CreateSub(bits_of(x), bits_of(x.like(std::numbers::sqrt2 / 2))), 52);
  const Real m = from_bits(b.CreateSub(bits_of(x), b.CreateShl(exponent, 52)), x);
  const Real n = from_bits(b.CreateAdd(exponent, bits_of(x.like(0x1.8p52))), x) + -0x1.8p52;
  const Real s = (m + -1) / (m + 1);
  std::vector<double> series;
  for (int power = 2 * terms - 1; power > 0; power -= 2) series.push_back(2.0 / power);
  const Real finite = n * std::numbers::ln2 + s * polynomial(s * s, series);
  const Real positive = select(x < x.like(INFINITY), finite, x);
  return select(x == x.like(0), x.like(-HUGE_VAL), select(x < x.like(0), x.like(NAN), positive));
}

/// For each exponent field of a float: the fraction of a turn, in 64 bits, that its last place is in radians.
std::vector<uint64_t> turns_of_last_place() {
  constexpr std::array<uint64_t, 3> kTwoOverPi{0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041};
  std::vector<uint64_t> table(256);
  for (int field = 0; field < 256; ++field) {
    for (int bit = 0; bit < 64; ++bit) {
      const int place = field - 152 + bit;  // 2^(field - 150) / (2 pi) is 2^(field - 152) times 2 / pi.
      table[field] = 2 * table[field] + (place < 0 ? 0 : (kTwoOverPi[place / 64] >> (63 - place % 64)) & 1U);
    }
  }
  return table;
}

llvm::Value* look_up_turns(llvm::IRBuilder<>& b, llvm::Value* field) {
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  llvm::GlobalVariable* table = module.getNamedGlobal("turns");
  if (table == nullptr) {
    llvm::Constant* values =
        llvm::ConstantDataArray::get(b.getContext(), llvm::ArrayRef<uint64_t>(turns_of_last_place()));
    table = new llvm::GlobalVariable(module, values->getType(), true, llvm::GlobalValue::PrivateLinkage,
                                     values, "turns");
  }
  llvm::Value* address = b.CreateGEP(b.getInt64Ty(), table, field);
  if (!field->getType()->isVectorTy()) return b.CreateLoad(b.getInt64Ty(), address);
  return b.CreateMaskedGather(field->getType(), address, llvm::Align(sizeof(uint64_t)));
}

/// sin(|x| + quarters pi / 2). Whole turns fall off the top of an integer product, so no angle is too large.
Real turned_sine(Real x, uint64_t quarters) {
  llvm::IRBuilder<>& b = *x.builder;
  const Real wide = to_double(abs(x));
  llvm::Value* bits = b.CreateZExt(bits_of(abs(x)), bits_of(wide)->getType());
  llvm::Value* mantissa = b.CreateOr(b.CreateAnd(bits, 0x7fffff), 0x800000);
  llvm::Value* phase = b.CreateMul(mantissa, look_up_turns(b, b.CreateLShr(bits, 23)));
  llvm::Value* quadrant = b.CreateLShr(b.CreateAdd(phase, integer_like(phase, 1ULL << 61U)), 62);
  const Real rest{b, b.CreateSIToFP(b.CreateSub(phase, b.CreateShl(quadrant, 62)), wide.value->getType())};
  const Real r = select(wide < wide.like(0.75), wide, rest * (0x1p-63 * std::numbers::pi));

  quadrant = b.CreateAdd(quadrant, integer_like(quadrant, quarters));
  const auto has = [&](uint64_t bit) { return b.CreateIsNotNull(b.CreateAnd(quadrant, bit)); };
  const Real square = r * r * -1;
  const Real size = select(has(1), polynomial(square, inverse_factorials(10, 2)),
                           r * polynomial(square, inverse_factorials(9, 2)));
  return select(abs(x) < x.like(INFINITY), to_float(select(has(2), size * -1, size)), x.like(NAN));
}

/// x P(x^2) / Q(x^2), fitted for the least relative error up to `limit`, where the function rounds to 1.
Real saturating(Real x, double limit, const std::vector<double>& p, const std::vector<double>& q) {
  const Real square = x * x;
  const Real ratio = x * polynomial(square, p) / polynomial(square, q);
  return select(x.like(limit * limit) < square, with_sign_of(x.like(1), x), clamp(ratio, -1, 1));
}

}  // namespace

Real select(llvm::Value* condition, Real yes, Real no) {
  return {*yes.builder, yes.builder->CreateSelect(condition, yes.value, no.value)};
}
Real max(Real a, Real b) { return select(a < b, b, a); }
Real min(Real a, Real b) { return select(b < a, b, a); }
Real abs(Real x) { return {*x.builder, x.builder->CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x.value)}; }

// SSE2 has no instruction for it.
Real floor(Real x) {
  const Real always_whole = x.like(is_double(x) ? 0x1p52 : 0x1p23);
  const Real nearest = with_sign_of(abs(x) + always_whole - always_whole, x);
  return select(abs(x) < always_whole, select(x < nearest, nearest + -1, nearest), x);
}

Real nearest_whole(Real x) {
  const Real always_whole = x.like(0x1p23);
  return select(abs(x) < always_whole, with_sign_of(abs(x) + always_whole - always_whole, x), x);
}

// Long division, 24 bits at a time, in which every step is exact.
Real fmod(Real x, Real y) {
  Real rest = to_double(abs(x));
  for (int shift = 264; shift >= 0; shift -= 24) {
    const Real divisor = to_double(abs(y)) * std::ldexp(1, shift);
    rest = select(rest < divisor, rest, rest - floor(rest / divisor) * divisor);
  }
  return with_sign_of(to_float(rest), x);
}

// In doubles, so that a result which a float can hold comes out exact.
Real pow(Real x, Real y) {
  llvm::IRBuilder<>& b = *x.builder;
  std::vector<double> series = inverse_factorials(11, 1);
  for (double& term : series) term *= 2;
  const Real size =
      to_float(exponential(clamp(logarithm(to_double(abs(x)), 8) * to_double(y), -110, 90), series));
  const Real one = x.like(1);
  const Real plain = select(b.CreateAnd(abs(x) == one, abs(y) == abs(y)), one, size);
  llvm::Value* whole = floor(y) == y;
  llvm::Value* odd = b.CreateAnd(whole, floor(y * 0.5) < y * 0.5);
  llvm::Value* complex = b.CreateAnd({x < x.like(0), x.like(-HUGE_VAL) < x, b.CreateNot(whole)});
  const Real result = select(complex, x.like(NAN), select(odd, with_sign_of(plain, x), plain));
  return select(b.CreateOr(y == y.like(0), x == one), one, result);
}

// At the lower end the field is that of 0, and at the upper that of infinity.
Real exp(Real x) {
  return exponential(clamp(x, -87.5, 89.5),
                     {0.0165804591, 0.0837967812, 0.333352801, 0.999982923, 1.99999941, 2});
}
Real log(Real x) { return to_float(logarithm(to_double(x), 5)); }

// Where 1 + x loses bits even as a double, the logarithm is x itself.
Real log1p(Real x) { return select(abs(x) < x.like(0x1p-25), x, to_float(logarithm(to_double(x) + 1, 5))); }

Real expm1(Real x) {
  std::vector<double> series = inverse_factorials(9, 1);
  series.pop_back();
  return select(abs(x) < x.like(0.7), x * polynomial(x, series), exp(x) + -1);
}

Real sin(Real x) { return turned_sine(x, 0) * with_sign_of(x.like(1), x); }
Real cos(Real x) { return turned_sine(x, 1); }

Real tanh(Real x) {
  return saturating(x, 9, {1.33546951e-08, 2.06091081e-05, 0.00349558983, 0.133810267, 1},
                    {7.77657249e-07, 0.000328563765, 0.0258769896, 0.467143416, 1});
}

Real erf(Real x) {
  return saturating(x, 3.9,
                    {2.06646996e-06, 0.000285062997, 0.00373837561, 0.0526681729, 0.189667493, 1.12837911},
                    {3.82700273e-05, 0.00115738355, 0.0149143357, 0.113819234, 0.501421213, 1});
}

// The tail is exp(-x^2) t P(t), with P fitted for the least relative error in t = 1 / (1 + 0.328125 |x|).
Real erfc(Real x) {
  const Real t = x.like(1) / (abs(x) * 0.328125 + 1);
  const Real tail = exp(x * x * -1) * t *
                    polynomial(t, {-0.140637661, 0.491795642, -0.399196302, 0.448337652, 0.027574499,
                                   0.205689821, 0.181084805, 0.185351629});
  return select(x < x.like(0), x.like(2) - tail, tail);
}

}  // namespace runnel::llvm_codegen
