#pragma once

#include "engine/deploy/compiled_model.h"
#include "engine/io/workload.h"
#include "sessions/exports/apply.h"

/// Running whole workloads in the test's own process.
namespace runnel::testing {

/// Runs twice, so that a kernel which harms its input or its weights is noticed.
std::vector<HostTensor> outputs_of(CompiledModel& model, const Graph& graph, const GivenInputs& given);

/// On this CPU, with the default schedules.
std::vector<HostTensor> run_untuned(const Workload& workload, GivenInputs given);

/// The default CUDA kernels of a partition, run as by `CudaOnHost`.
std::vector<HostTensor> run_as_cuda_on_host(const Partition& partition, const GivenInputs& given);

/// Through the C functions of a library that is exported to `folder`.
std::vector<HostTensor> run_exported(const Partition& partition,
                                     const std::vector<AppliedSchedule>& schedules, const Target& target,
                                     const GivenInputs& given, const std::filesystem::path& folder);

/// Unnamed inputs.
GivenInputs inputs_of(const std::vector<HostTensor>& tensors);
HostTensor tensor_of(const Shape& shape, const std::vector<float>& values, DataType type = DataType::Float32);
HostTensor vector_of(DataType type, const std::vector<Exact>& values);

}  // namespace runnel::testing
