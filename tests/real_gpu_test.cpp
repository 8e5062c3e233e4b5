// Runs on a real GPU, and ends with CTest's status for "skipped" where there is none.
// An optional argument is the number of seeds for each kind of computation.

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "engine/codegen/codegen.h"
#include "engine/measure/builder.h"
#include "engine/search/space.h"
#include "engine/support/error.h"
#include "engine/tensor/reference.h"
#include "sessions/compiled_model.h"
#include "sessions/devices.h"
#include "sessions/npy.h"
#include "tests/support/workloads.h"

namespace runnel::testing {
namespace {

constexpr int kSkipped = 77;

std::vector<float> execute(Device& device, const KernelImage& image,
                           const std::vector<std::vector<float>>& arguments, size_t outputs) {
  std::vector<DeviceMemory> memory;
  std::vector<float*> parameters;
  const auto add = [&](int64_t elements) {
    device.fill(parameters.emplace_back(memory.emplace_back(device.allocate(elements)).get()), elements,
                std::bit_cast<uint32_t>(NAN));
    return parameters.back();
  };
  for (const std::vector<float>& values : arguments) device.upload(add(std::ssize(values)), values);
  const float* output = add(static_cast<int64_t>(outputs));
  for (const KernelImage::Extra& extra : image.extras) add(extra.elements);
  const std::unique_ptr<Kernel> kernel = device.load(image);
  kernel->prepare(parameters);
  kernel->run(parameters);
  std::vector<float> result(outputs);
  device.download(result, output);
  return result;
}

int failed_schedules(const Target& target, const std::string& kind, size_t seeds) {
  std::mt19937_64 random(0);
  std::vector<Computation> computations;
  std::vector<LoopNest> nests;
  for (size_t seed = 0; seed < seeds; ++seed) {
    const SearchSpace space(computations.emplace_back(awkward_computation(kind, random)), target, false);
    nests.push_back(space.concrete_nest(space.random_schedule(seed % space.sketch_count(), random).value()));
  }
  const std::vector<Build> builds = build_all(nests, target);
  const std::unique_ptr<Device> device = open_device(target);
  int failures = 0;
  for (size_t seed = 0; seed < seeds; ++seed) {
    const auto arguments = random_arguments(computations[seed], random, seed % 5 != 0);
    const std::vector<double> expected = evaluate(computations[seed], arguments);
    const std::optional<KernelImage>& image = builds[seed].image;
    const double error =
        image ? relative_error(execute(*device, *image, arguments, expected.size()), expected) : INFINITY;
    if (error < 1e-5) continue;
    fmt::print("FAIL {} {}: error {} {}\n{}\n", kind, seed, error, builds[seed].error,
               source_of(nests[seed], target));
    ++failures;
  }
  fmt::print("{}: {} of {} schedules failed\n", kind, failures, seeds);
  return failures;
}

bool model_matches(const Target& target, const std::filesystem::path& folder) {
  const Partition partition = load_workload({folder / "model.onnx"}, target);
  CompiledModel model(partition, apply_schedules(partition.tasks, target, nullptr), target);
  std::ranges::copy(read_tensor(folder / "input.npy").floats(), model.input(0).begin());
  model.run();
  const double error =
      relative_error(model.output(0).floats(), read_tensor(folder / "expected.npy").doubles());
  fmt::print("{}: error {:.1e}\n", folder.filename().string(), error);
  return error < 1e-4;
}

int run_all(size_t seeds) {
  const DeviceList devices = list_devices();
  if (!devices.why_no_gpu.empty()) {
    fmt::print("SKIPPED: {}\n", devices.why_no_gpu);
    return kSkipped;
  }
  const Target& target = devices.usable.front();
  int failures = 0;
  for (const std::string& kind : computation_kinds()) failures += failed_schedules(target, kind, seeds);
  for (const auto& entry : std::filesystem::directory_iterator(RUNNEL_TEST_DIR "/models")) {
    failures += model_matches(target, entry.path()) ? 0 : 1;
  }
  fmt::print("{} failures on {}\n", failures, target.description());
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace runnel::testing

int main(int argc, char** argv) {
  try {
    return runnel::testing::run_all(argc > 1 ? std::stoul(argv[1]) : 16);
  } catch (const std::exception& error) {
    std::printf("FAIL: %s\n", error.what());
    return 1;
  }
}
