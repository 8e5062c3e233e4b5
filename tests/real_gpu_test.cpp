// Runs on a real GPU, and ends with CTest's status for "skipped" where there is none.
// The optional arguments are the number of seeds for each kind of computation, and the number of networks.
// With no network, the small models of tests/faults/ are left out too.

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "engine/backend/backend.h"
#include "engine/deploy/compiled_model.h"
#include "engine/io/npy.h"
#include "engine/measure/builder.h"
#include "engine/search/space.h"
#include "engine/support/error.h"
#include "engine/tensor/reference.h"
#include "sessions/tuning/devices.h"
#include "tests/support/fault_cases.h"
#include "tests/support/models.h"
#include "tests/support/workloads.h"

namespace runnel::testing {
namespace {

constexpr int kSkipped = 77;

std::vector<float> execute(Device& device, const KernelImage& image,
                           const std::vector<std::vector<float>>& arguments, size_t outputs) {
  std::vector<DeviceMemory> memory;
  std::vector<void*> parameters;
  const auto add = [&](size_t bytes) {
    parameters.push_back(memory.emplace_back(device.allocate(bytes)).get());
    device.fill({static_cast<std::byte*>(parameters.back()), bytes}, std::bit_cast<uint32_t>(NAN));
    return parameters.back();
  };
  for (const std::span<const float> values : arguments)
    device.upload(add(values.size_bytes()), values.data(), values.size_bytes());
  const void* output = add(outputs * sizeof(float));
  for (const KernelImage::Extra& extra : image.extras) add(static_cast<size_t>(extra.bytes));
  const std::unique_ptr<Kernel> kernel = device.load(image);
  kernel->prepare(parameters);
  kernel->run(parameters);
  std::vector<float> result(outputs);
  device.download(result.data(), output, outputs * sizeof(float));
  return result;
}

int failed_schedules(Device& device, const Target& target, const std::string& kind, size_t seeds) {
  std::mt19937_64 random(0);
  std::vector<Computation> computations;
  std::vector<LoopNest> nests;
  for (size_t seed = 0; seed < seeds; ++seed) {
    const SearchSpace space(computations.emplace_back(awkward_computation(kind, random)), target, false);
    nests.push_back(space.concrete_nest(space.random_schedule(seed % space.sketch_count(), random).value()));
  }
  const std::vector<Build> builds = build_all(nests, target);

  int failures = 0;
  for (size_t seed = 0; seed < seeds; ++seed) {
    const auto arguments = random_arguments(computations[seed], random, seed % 5 != 0);
    const std::vector<double> expected = evaluate(computations[seed], arguments);
    const std::optional<KernelImage>& image = builds[seed].image;
    const double error =
        image ? relative_error(execute(device, *image, arguments, expected.size()), expected) : INFINITY;
    if (error < 1e-5) continue;
    fmt::print("FAIL {} {}: error {} {}\n{}\n", kind, seed, error, builds[seed].error,
               source_of(nests[seed], target));
    ++failures;
  }
  fmt::print("{}: {} of {} schedules failed\n", kind, failures, seeds);
  return failures;
}

bool model_matches(const Target& target, const std::filesystem::path& folder) {
  GivenInputs given = read_given_inputs({folder / "input.npy"});
  const Partition partition = load_workload({folder / "model.onnx"}, target, given);
  CompiledModel model(partition, apply_schedules(partition.tasks, target, nullptr), target);

  model.set_inputs(given);
  model.run();
  const double error =
      relative_error(model.output(0).floats(), read_tensor(folder / "expected.npy").doubles());
  fmt::print("{}: error {:.1e}\n", folder.filename().string(), error);
  return error < 1e-4;
}

bool fault_is_absent(const Target& target, const std::filesystem::path& folder) {
  GivenInputs given = read_given_inputs(input_files_of(folder));
  const Partition partition = load_workload({folder / "model.onnx"}, target, given);
  CompiledModel model(partition, apply_schedules(partition.tasks, target, nullptr), target);
  const std::string fault = fault_in(outputs_of(model, partition.graph, given).front(), folder);
  fmt::print("{}{}: {}\n", fault.empty() ? "" : "FAIL ", folder.filename().string(),
             fault.empty() ? "right" : fault);
  return fault.empty();
}

int run_all(size_t seeds, size_t networks) {
  const Machine devices = probe_machine(true);
  if (!devices.why_no_gpu.empty()) {
    fmt::print("SKIPPED: {}\n", devices.why_no_gpu);
    return kSkipped;
  }
  const Target& target = devices.gpus.front();
  // While one device is open, all share its context. Each new one would take a good part of a second.
  const std::unique_ptr<Device> device = open_device(target);
  int failures = 0;
  for (const std::string& kind : computation_kinds())
    failures += failed_schedules(*device, target, kind, seeds);
  for (const std::filesystem::path& folder :
       networks > 0 ? fault_cases() : std::vector<std::filesystem::path>{}) {
    failures += fault_is_absent(target, folder) ? 0 : 1;
  }
  std::vector<std::filesystem::path> folders(std::filesystem::directory_iterator(RUNNEL_TEST_DIR "/models"),
                                             {});
  std::ranges::sort(folders);
  folders.resize(std::min(folders.size(), networks));
  for (const std::filesystem::path& folder : folders) failures += model_matches(target, folder) ? 0 : 1;
  fmt::print("{} failures on {}\n", failures, target.description());
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace runnel::testing

int main(int argc, char** argv) {
  try {
    // Whoever stops the program still learns how far it came.
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    return runnel::testing::run_all(argc > 1 ? std::stoul(argv[1]) : 16,
                                    argc > 2 ? std::stoul(argv[2]) : SIZE_MAX);
  } catch (const std::exception& error) {
    std::printf("FAIL: %s\n", error.what());
    return 1;
  }
}
