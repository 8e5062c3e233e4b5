#include "engine/deploy/size_terms.h"

#include <utility>

namespace runnel {

int SizeTerms::term_of(const Formula& formula) {
  static const std::map<Op, int> codes{
      {Op::Add, PLAN_ADD},      {Op::Sub, PLAN_SUB},    {Op::Mul, PLAN_MUL}, {Op::And, PLAN_MUL},
      {Op::FloorDiv, PLAN_DIV}, {Op::Mod, PLAN_MOD},    {Op::Min, PLAN_MIN}, {Op::Max, PLAN_MAX},
      {Op::Less, PLAN_LESS},    {Op::Equal, PLAN_EQUAL}};
  if (const auto known = known_.find(formula); known != known_.end()) return known->second;
  if (formula.op() == Op::Select)
    return term_of(formula[1] + equal(formula[0], 0) * (formula[2] - formula[1]));
  plan_term term{PLAN_NUMBER, 0, 0};
  if (formula.is_constant()) {
    term.a = formula.integer();
  } else if (formula.op() == Op::Size) {
    term = {PLAN_SIZE, std::distance(sizes_.begin(), sizes_.find(formula.name())), 0};
    ensure(std::cmp_less(term.a, sizes_.size()), "a kernel has a size that its model lacks");
  } else {
    term = {codes.at(formula.op()), term_of(formula[0]), term_of(formula[1])};
  }
  terms_.push_back(term);
  return known_[formula] = static_cast<int>(terms_.size()) - 1;
}

}  // namespace runnel
