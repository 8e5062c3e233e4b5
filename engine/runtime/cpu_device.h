#pragma once

#include "engine/runtime/device.h"

namespace runnel {

std::unique_ptr<Device> open_cpu_device(const CpuFacts& facts);

}  // namespace runnel
