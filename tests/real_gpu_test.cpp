// Runs on a real GPU, and ends with CTest's status for "skipped" where there is none.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <bit>
#include <cmath>
#include <ranges>
#include <set>

#include "engine/backend/backend.h"
#include "engine/deploy/compiled_model.h"
#include "engine/io/npy.h"
#include "engine/measure/builder.h"
#include "engine/search/space.h"
#include "engine/support/draft_folder.h"
#include "engine/support/error.h"
#include "sessions/tuning/devices.h"
#include "tests/support/chain_cases.h"
#include "tests/support/fault_cases.h"
#include "tests/support/gpu_cases.h"
#include "tests/support/models.h"
#include "tests/support/onnx_text.h"
#include "tests/support/rounded_models.h"
#include "tests/support/small_decoder.h"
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
  for (const int64_t size : image.sizes) parameters.push_back(std::bit_cast<void*>(size));
  const std::unique_ptr<Kernel> kernel = device.load(image);
  kernel->prepare(parameters);
  kernel->run(parameters);
  device.download(buffers[arguments.size()], output, computation.output().bytes());
}

std::string fault_at_sizes(Device& device, const Computation& computation, const KernelImage& image,
                           const std::vector<SizeValues>& points) {
  for (const SizeValues& sizes : points) {
    const Computation sized = at_sizes(computation, sizes);
    const KernelImage kernel = image.at(sizes);
    const auto run = [&](std::span<void* const> buffers) { execute(device, kernel, sized, buffers); };
    const std::string fault = fault_of_kernel(sized, kernel, run, false);
    if (!fault.empty()) return sizes.empty() ? fault : fmt::format("at {}, {}", sizes_text(sizes), fault);
  }
  return {};
}

std::string difference(const HostTensor& output, const HostTensor& expected) {
  if (output.shape != expected.shape) return "its shape is " + shape_text(output.shape);
  const double error = relative_error(output.floats(), expected.doubles());
  return error < 1e-4 ? "" : fmt::format("it is off by {:.1e} of the largest value", error);
}

/// The same arguments always give the same cases.
class Cases {
 public:
  Cases(Device& device, const Target& target) : device_(device), target_(target) {}

  // Each instruction comes alone first, so that a wrong layout is not taken for a wrong tile.
  void add_schedules(size_t seeds) {
    std::vector<const MatrixInstruction*> rows = matrix_instructions_of(target_);
    for (const MatrixInstruction* row : rows) add(row->name + " alone", lone_instruction(*row), "mma");
    for (const std::string& kind : computation_kinds()) {
      for (size_t seed = 0; seed < seeds; ++seed) add(kind, awkward_computation(kind, random_), "", seed);
      for (size_t seed = 0; seed < seeds / 2; ++seed)
        add(kind + " over a range", awkward_range(kind, random_), "", seed);
    }
    rows.insert(rows.begin(), nullptr);
    // A short run takes only plain multiply-adds and the first instruction.
    rows.resize(std::min(rows.size(), seeds));
    for (const MatrixInstruction* row : rows) {
      for (const Computation& computation : products_for_gpu(row, random_))
        add(row != nullptr ? row->name : "products", computation, row != nullptr ? "mma" : "matrix");
    }
  }

  /// The kernels that round a product's input, and the product of what they give.
  void add_roundings() {
    for (const Rounding& row : roundings()) {
      if (!row.form || !row.serves(target_)) continue;
      for (const Task& task :
           with_method(graph_of_text(products_to_round().at("a padded convolution")), row.name, target_)
               .tasks)
        add(fmt::format("{} of {}", task.name, row.name), task.computation, "");
    }
  }

  void add_faults() {
    for (const std::filesystem::path& folder : fault_cases()) {
      const FaultCase fault = load_fault_case(folder, target_);
      add_model(folder.filename(), fault.partition, [=](CompiledModel& model) {
        return fault_in(outputs_of(model, fault.partition.graph, fault.given).front(), folder);
      });
    }
  }

  void add_networks(size_t count) {
    const std::set<std::filesystem::path> folders(
        std::filesystem::directory_iterator(RUNNEL_TEST_DIR "/models"), {});
    for (const std::filesystem::path& folder : folders | std::views::take(count)) {
      GivenInputs given = read_given_inputs({folder / "input.npy"});
      const Partition partition = load_workload({folder / "model.onnx"}, target_, given);
      add_model(folder.filename(), partition, [=](CompiledModel& model) {
        return difference(outputs_of(model, partition.graph, given).front(),
                          read_tensor(folder / "expected.npy"));
      });
    }
  }

  /// Over ranges its caches grow in place, and it must give what it gives when it is compiled for one step.
  void add_decoder() {
    onnx_text::save(decoder_file_, small_decoder(), kDecoderOpset);
    const Partition ranged =
        load_workload({decoder_file_, parse_dimensions({"tokens=1..4", "past=0..40"})}, target_);
    add_model("a decoder", ranged, [=, this](CompiledModel& model) -> std::string {
      for (const auto& [tokens, past] : {std::pair{4, 0}, {1, 17}, {3, 40}}) {
        GivenInputs given = decoder_step(tokens, past);
        const Partition fixed = load_workload({decoder_file_}, target_, given);
        const std::vector<HostTensor> found = outputs_of(model, ranged.graph, given);
        CompiledModel plain(fixed, apply_schedules(fixed.tasks, target_, nullptr), target_);
        for (size_t o = 0; const HostTensor& expected : outputs_of(plain, fixed.graph, given)) {
          const std::string fault = difference(found.at(o++), expected);
          if (!fault.empty()) return fmt::format("for {} tokens after {}, {}", tokens, past, fault);
        }
      }
      return {};
    });
  }

  const std::vector<GpuCase>& all() const { return cases_; }

 private:
  /// Draws a schedule of each sketch whose name starts with `sketches`, or else of the one at `turn`.
  void add(const std::string& group, const Computation& computation, const std::string& sketches,
           size_t turn = 0) {
    const SearchSpace space(computation, target_, false);
    for (size_t s = 0; s < space.sketch_count(); ++s) {
      const std::string& sketch = space[s].sketch().name;
      if (sketches.empty() ? s != turn % space.sketch_count() : !sketch.starts_with(sketches)) continue;
      const std::vector<SizeValues> points = computation.sizes().empty()
                                                 ? std::vector<SizeValues>(1)
                                                 : sizes_to_check(computation.sizes(), random_);
      const Schedule schedule = space.random_schedule(s, random_).value_or(space.default_schedule());
      cases_.push_back({fmt::format("{}, {}", group, space[schedule.sketch].sketch().name),
                        {space.concrete_nest(schedule)},
                        [this, computation, points](const std::vector<KernelImage>& images) {
                          return fault_at_sizes(device_, computation, images.front(), points);
                        }});
    }
  }

  void add_model(const std::string& name, const Partition& partition,
                 const std::function<std::string(CompiledModel&)>& fault) {
    const std::vector<AppliedSchedule> schedules = apply_schedules(partition.tasks, target_, nullptr);
    cases_.push_back({name, nests_of(schedules), [=, this](const std::vector<KernelImage>& images) {
                        CompiledModel model(partition, plan_model(partition, schedules), open_device(target_),
                                            images);
                        return fault(model);
                      }});
  }

  DraftFolder scratch_{std::filesystem::temp_directory_path()};
  std::filesystem::path decoder_file_ = scratch_ / "model.onnx";
  Device& device_;
  const Target& target_;
  std::mt19937_64 random_{0};
  std::vector<GpuCase> cases_;
};

int run_all(int argc, char** argv) {
  CLI::App app("Checks kernels and small models on the first GPU.");
  app.option_defaults()->take_last();
  size_t seeds = 16, networks = SIZE_MAX;
  GpuRun run{.command = {argv, argv + argc}};
  app.add_option("--seeds", seeds, "Random schedules for each kind of computation");
  app.add_option("--networks", networks,
                 "With 0, the decoder and the models of tests/faults/ are left out too");
  app.add_option("--sources", run.sources, "The folder for the source of each case that fails");
  app.add_option("--timeout", run.timeout_s, "The seconds after which a case counts as hung");
  app.add_option("--first", run.first, "The case to start with");
  app.add_option("--failed", run.failed, "How many have failed before it");
  CLI11_PARSE(app, argc, argv);

  const Machine devices = probe_machine(true);
  if (!devices.why_no_gpu.empty()) {
    fmt::print("SKIPPED: {}\n", devices.why_no_gpu);
    return kSkipped;
  }
  const Target& target = devices.gpus.front();
  // While one device is open, all share its context. Each new one would take a good part of a second.
  const std::unique_ptr<Device> device = open_device(target);
  Cases cases(*device, target);
  cases.add_schedules(seeds);
  if (networks > 0) {
    cases.add_roundings();
    cases.add_faults();
    cases.add_decoder();
    cases.add_networks(networks);
  }
  return failures_among(cases.all(), target, run) == 0 ? 0 : 1;
}

}  // namespace
}  // namespace runnel::testing

int main(int argc, char** argv) {
  try {
    // Whoever stops the program still learns how far it came.
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    return runnel::testing::run_all(argc, argv);
  } catch (const std::exception& error) {
    std::printf("FAIL: %s\n", error.what());
    return 1;
  }
}
