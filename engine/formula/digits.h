#pragma once

#include <functional>

#include "engine/formula/interval.h"

/// Indices that take numbers apart, as those of fused axes do.
namespace runnel {

/// An equal index in which as little as possible is divided. With lane < 4, `(4 i + lane) % 56` becomes
/// `4 (i % 14) + lane`, which shows that the lanes are adjacent. And `56 (m // 56) + m % 56` becomes `m`.
Formula regrouped(const Formula& index, const Ranges& ranges);

/// An index as two sums: of the terms that `is_first` accepts, and of the others. A constant is a term too.
std::pair<Formula, Formula> split_terms(const Formula& index,
                                        const std::function<bool(const Formula&)>& is_first);

/// Whether a regrouped index is the symbol `lane` plus a multiple of `width` that does not mention it.
bool is_aligned_run(const Formula& index, const std::string& lane, int64_t width);

}  // namespace runnel
