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
#include "tests/support/typed_tasks.h"
#include "tests/support/workloads.h"

namespace runnel::testing {
namespace {

constexpr int kSkipped = 77;

/// Runs a kernel on copies of its arguments and its output, which are `buffers`, and copies the output back.
void execute(Device& device, const KernelImage& image, const Computation& computation,
             std::span<void* const> buffers) {
  std::vector<DeviceMemory> memory;
  std::vector<void*> parameters;
  const auto add = [&](int64_t bytes) {
    const auto whole = static_cast<size_t>(in_whole_tiles(bytes, sizeof(float)));
    parameters.push_back(memory.emplace_back(device.allocate(whole)).get());
    device.fill({static_cast<std::byte*>(parameters.back()), whole}, std::bit_cast<uint32_t>(NAN));
    return parameters.back();
  };
  const std::vector<Tensor> arguments = computation.arguments();
  for (size_t a = 0; a < arguments.size(); ++a)
    device.upload(add(arguments[a].bytes()), buffers[a], arguments[a].bytes());
  const void* output = add(computation.output().bytes());
  for (const KernelImage::Extra& extra : image.extras) add(extra.bytes);
  const std::unique_ptr<Kernel> kernel = device.load(image);
  kernel->prepare(parameters);
  kernel->run(parameters);
  device.download(buffers[arguments.size()], output, computation.output().bytes());
}

/// Schedules that are compiled together, and then checked group by group.
class Samples {
 public:
  explicit Samples(const Target& target) : target_(target) {}

  /// Draws a schedule of each sketch whose name starts with `sketches`, or else of the one at `turn`.
  void add(const std::string& group, const Computation& computation, const std::string& sketches,
           size_t turn = 0) {
    const SearchSpace space(computation, target_, false);
    for (size_t s = 0; s < space.sketch_count(); ++s) {
      if (sketches.empty() ? s != turn % space.sketch_count() : !space[s].sketch().name.starts_with(sketches))
        continue;
      samples_.push_back({group, computation});
      nests_.push_back(space.concrete_nest(space.random_schedule(s, random).value()));
    }
  }

  int failures_on(Device& device) const {
    const std::vector<Build> builds = build_all(nests_, target_);
    int failures = 0, failed_before = 0;
    for (size_t s = 0, first = 0; s < samples_.size(); ++s) {
      const auto& [group, computation] = samples_[s];
      const std::optional<KernelImage>& image = builds[s].image;
      const auto run = [&](std::span<void* const> buffers) {
        execute(device, image.value(), samples_[s].computation, buffers);
      };
      const std::string fault = image ? fault_of_kernel(computation, *image, run, false) : builds[s].error;
      if (!fault.empty()) fmt::print("FAIL {}: {}\n{}\n", group, fault, source_of(nests_[s], target_));
      failures += fault.empty() ? 0 : 1;
      if (s + 1 < samples_.size() && samples_[s + 1].group == group) continue;
      fmt::print("{}: {} of {} schedules failed\n", group, failures - std::exchange(failed_before, failures),
                 s + 1 - std::exchange(first, s + 1));
    }
    return failures;
  }

  std::mt19937_64 random{0};

 private:
  struct Sample {
    std::string group;
    Computation computation;
  };
  const Target& target_;
  std::vector<Sample> samples_;
  std::vector<LoopNest> nests_;
};

// Each instruction comes alone first, so that a wrong layout is not taken for a wrong tile.
int failed_schedules(Device& device, const Target& target, size_t seeds) {
  Samples samples(target);
  std::vector<const MatrixInstruction*> rows = matrix_instructions_of(target);
  for (const MatrixInstruction* row : rows) samples.add(row->name + " alone", lone_instruction(*row), "mma");
  for (const std::string& kind : computation_kinds()) {
    for (size_t seed = 0; seed < seeds; ++seed)
      samples.add(kind, awkward_computation(kind, samples.random), "", seed);
  }
  rows.insert(rows.begin(), nullptr);
  // A short run takes only plain multiply-adds and the first instruction.
  rows.resize(std::min(rows.size(), seeds));
  for (const MatrixInstruction* row : rows) {
    for (const Computation& computation : products_for_gpu(row, samples.random))
      samples.add(row != nullptr ? row->name : "products", computation, row != nullptr ? "mma" : "matrix");
  }
  return samples.failures_on(device);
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
  int failures = failed_schedules(*device, target, seeds);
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
