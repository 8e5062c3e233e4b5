#pragma once

#include <cstdint>

#include "engine/tensor/data_type.h"

/// Single elements of every type, on the host.
namespace runnel {

/// Holds every value of every type, 64-bit integers too.
using Exact = long double;

Exact load_element(const void* elements, int64_t position, DataType type);
/// Stores `nearest_in(type, value)`.
void store_element(void* elements, int64_t position, DataType type, Exact value);

/// A floating type rounds to the nearest, and a half to the even. An integer type rounds toward zero, stops
/// at its ends, and takes NaN as 0.
Exact nearest_in(DataType type, Exact value);

/// A whole number in two's complement.
uint64_t bits_of(Exact whole);
/// The value of an integer type that has these low bits.
Exact wrapped_in(DataType type, uint64_t bits);

/// What a cast gives. An integer wraps around. A float is first rounded toward zero, and counts as 0 if the
/// arithmetic type of `to` cannot hold it.
Exact converted(Exact value, DataType from, DataType to);

}  // namespace runnel
