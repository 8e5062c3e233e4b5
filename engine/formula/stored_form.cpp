#include "engine/formula/stored_form.h"

#include <algorithm>
#include <cmath>

#include "engine/formula/print.h"
#include "engine/formula/rewrite.h"
#include "engine/support/text.h"

namespace runnel {

using Json = nlohmann::json;

std::string identifier(const Json& stored) {
  const std::string name = stored;
  const auto allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  if (name.empty() || !std::ranges::all_of(name, allowed)) {
    throw InputError(fmt::format("'{}' is not a valid name", name));
  }
  return name;
}

void refuse_operation(const std::string& name) {
  throw InputError(fmt::format("unknown operation '{}'", name));
}

namespace {

Op formula_op_named(const std::string& name, Numbers numbers) {
  using enum Op;
  for (const Op op : {Add, Sub, Mul, Div, FloorDiv, CeilDiv, Mod, Min, Max, Less, Equal, And, Select}) {
    if (op_name(op) == name) return op;
  }
  for (const Op op : {Log, Exp, Sqrt}) {
    if (op_name(op) == name && numbers == Numbers::Real) return op;
  }
  refuse_operation(name);
}

}  // namespace

Json store_formula(const Formula& formula) {
  if (formula.is_constant() && formula.value() != std::floor(formula.value())) return formula.value();
  if (formula.is_constant()) return formula.integer();
  if (formula.op() == Op::Symbol) return formula.name();
  if (formula.op() == Op::Size)
    return Json::array({op_name(Op::Size), formula.name(), formula.range().low, formula.range().high});
  Json list = Json::array({op_name(formula.op())});
  for (const Formula& operand : formula.operands()) list.push_back(store_formula(operand));
  return list;
}

Formula read_formula(const Json& stored, Numbers numbers) {
  if (stored.is_number() && numbers == Numbers::Real) return stored.get<double>();
  if (stored.is_number()) return stored.get<int64_t>();
  if (stored.is_string()) return Formula::symbol(identifier(stored));
  if (stored.at(0) == op_name(Op::Size)) {
    const SizeRange range{stored.at(2), stored.at(3)};
    if (range.low < 0 || range.low > range.high || range.high > INT32_MAX)
      throw InputError("a size has an impossible range");
    return Formula::size(printable(stored.at(1).get<std::string>()), range);
  }
  const Op op = formula_op_named(stored.at(0), numbers);
  std::vector<Formula> operands(arity(op));
  for (size_t at = 0; at < operands.size(); ++at) operands[at] = read_formula(stored.at(at + 1), numbers);
  return Formula::make(op, std::move(operands));
}

void to_json(Json& stored, const Size& size) { stored = store_formula(size); }

void from_json(const Json& stored, Size& size) {
  const Formula formula = read_formula(stored);
  if (!symbols_of(formula).empty()) throw InputError("a size mentions an axis");
  size = Size(formula);
}

}  // namespace runnel
