#include <fmt/format.h>

#include <sstream>

#include "engine/backend/backend.h"
#include "engine/io/workload.h"
#include "engine/loops/print.h"
#include "engine/search/space.h"
#include "engine/support/files.h"
#include "engine/support/hash.h"
#include "sessions/analysis/inspection.h"
#include "tests/support/testing.h"
#include "tests/support/typed_tasks.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

/// What the rules of one revision gave.
struct Pin {
  int revision = 0;
  uint64_t hash = 0;
};
using Pins = std::map<std::string, Pin>;

void add_to(Pin& pin, int revision, const std::string& text) {
  pin = {revision, hash_combine(pin.hash, stable_hash(text))};
}

/// Pins what `text_of` gives for drawn schedules of every sketch, on every kind of computation, and of each
/// matrix instruction's.
void pin_sketches(Pins& pins, const Target& target, uint64_t seeds,
                  const std::function<std::string(const SketchSpace&, std::mt19937_64&)>& text_of) {
  for (const std::string& kind : computation_kinds()) {
    for (uint64_t seed = 0; seed < seeds; ++seed) {
      std::mt19937_64 random(seed);
      const SearchSpace space(awkward_computation(kind, random), target, false);
      for (size_t s = 0; s < space.sketch_count(); ++s) {
        const Sketch& sketch = space[s].sketch();
        random.seed(seed);
        add_to(pins[fmt::format("{}/sketch/{}", target.kind_name(), sketch.name)], sketch.revision(),
               text_of(space[s], random));
      }
    }
  }
  for (const MatrixInstruction* row : matrix_instructions_of(target)) {
    std::mt19937_64 random(0);
    const SearchSpace space(awkward_products({row->x, row->w}, random).at(2), target, false);
    for (size_t s = 0; s < space.sketch_count(); ++s) {
      const Sketch& sketch = space[s].sketch();
      random.seed(0);
      if (sketch.arithmetic_rate > 1) {
        add_to(pins[fmt::format("{}/{}/{}", target.kind_name(), row->name, sketch.name)], sketch.revision(),
               text_of(space[s], random));
      }
    }
  }
}

Pins read_pins(const std::filesystem::path& file) {
  Pins pins;
  std::istringstream lines(read_file(file));
  for (std::string name; lines >> name;) {
    lines >> std::dec >> pins[name].revision >> std::hex >> pins[name].hash;
  }
  return pins;
}

void expect_stored(const Pins& pins, const std::filesystem::path& file) {
  std::string text;
  for (const auto& [name, pin] : pins) text += fmt::format("{} {} {:016x}\n", name, pin.revision, pin.hash);
  if (qEnvironmentVariableIsSet("RUNNEL_RENEW_GOLDENS")) write_file(file, text);
  const Pins stored = read_pins(file);
  for (const auto& [name, pin] : pins) {
    QVERIFY2(stored.contains(name) && stored.at(name).hash == pin.hash,
             (name + " has changed; if that is meant, run this suite with RUNNEL_RENEW_GOLDENS=1").c_str());
  }
  QCOMPARE(text, read_file(file));
}

}  // namespace

class GoldensTest : public QObject {
  Q_OBJECT

 private slots:
  void no_task_or_nest_changes_without_a_new_revision() {
    Pins pins;
    for (const Target& target : {example_cpu(), example_gpu()}) {
      for (const auto& model : std::filesystem::directory_iterator(model_folder(""))) {
        if (!model.is_directory()) continue;
        for (const Task& task : load_workload({model.path() / "model.onnx"}, target).tasks) {
          add_to(pins[fmt::format("{}/tasks/{}", target.kind_name(), model.path().filename().string())],
                 kGraphRevision, task.key);
        }
      }
      pin_sketches(pins, target, 6, [](const SketchSpace& space, std::mt19937_64& random) {
        return to_string(space.concrete_nest(random_knobs(space.sketch().knobs, random)));
      });
    }
    const std::filesystem::path file = RUNNEL_TEST_DIR "/goldens/revisions.txt";
    for (const auto& [name, earlier] : read_pins(file)) {
      QVERIFY2(
          !pins.contains(name) || pins[name].hash == earlier.hash || pins[name].revision > earlier.revision,
          (name + " has changed: add a row to revisions.cpp, or raise kGraphRevision").c_str());
    }
    expect_stored(pins, file);
  }

  // `trace_passes` verifies the nest after each.
  void the_traced_passes_end_in_the_nest_that_is_compiled() {
    std::set<std::string> effective;
    for (const Target& target : {example_cpu(), example_gpu()}) {
      for (const std::string& kind : computation_kinds()) {
        std::mt19937_64 random(kind.size());
        const auto space =
            std::make_shared<const SearchSpace>(awkward_computation(kind, random), target, false);
        for (size_t s = 0; s < space->sketch_count(); ++s) {
          const Subject subject{
              space, target, {s, (*space)[s].repair(random_knobs((*space)[s].sketch().knobs, random))}};
          const std::vector<PassResult> passes = trace_passes(subject);
          QCOMPARE(passes.back().loops, to_string(run_passes(subject.nest(), backend_of(target).passes)));
          for (size_t p = 1; p < passes.size(); ++p) {
            if (passes[p].loops != passes[p - 1].loops) effective.insert(passes[p].name);
          }
        }
      }
    }
    for (const char* pass : {"split_borders", "pipeline_fetches", "vectorize_fetches", "bind_threads"})
      QVERIFY2(effective.contains(pass), pass);
  }

  // Other code for the same nest needs no revision. It should only never come by accident.
  void the_generated_code_is_as_stored() {
    Pins pins;
    for (const Target& target : {example_cpu(), example_gpu()}) {
      pin_sketches(pins, target, 3, [&](const SketchSpace& space, std::mt19937_64& random) {
        const LoopNest nest = space.concrete_nest(space.repair(random_knobs(space.sketch().knobs, random)));
        return source_of(nest, target,
                         target.has_own_memory() ? 0 : 1);  // CUDA C++, or assembly.
      });
    }
    expect_stored(pins, RUNNEL_TEST_DIR "/goldens/code.txt");
  }
};

QTEST_GUILESS_MAIN(GoldensTest)
#include "goldens_test.moc"
