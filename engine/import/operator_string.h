#pragma once

#include "engine/graph/given_inputs.h"

namespace runnel {

/// Whether `text` has the shape of an operator, "kind:name=value,...", or is a bare kind.
bool looks_like_operator(const std::string& text);

using OperatorSizes = std::map<std::string, Size>;

/// The graph of one operator, such as "dense:m=197,n=768,k=3072". Letter case and spaces do not matter.
/// A size may be a range or a sum, as in "h=8..64,w=h", and `dimensions` may bind it instead.
/// Its input is "x"; its weights, "w", are constants, seeded unless `given`. Throws `InputError` that names
/// the fault. `sizes` gets all of the operator's sizes, the optional ones too.
Graph parse_operator(const std::string& text, GivenInputs& given, const DimensionBindings& dimensions = {},
                     OperatorSizes* sizes = nullptr);

}  // namespace runnel
