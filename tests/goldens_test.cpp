#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <sstream>

#include "engine/backend/backend.h"
#include "engine/io/workload.h"
#include "engine/loops/print.h"
#include "engine/search/space.h"
#include "engine/support/files.h"
#include "engine/support/hash.h"
#include "sessions/analysis/inspection.h"
#include "tests/support/chain_cases.h"
#include "tests/support/rounded_models.h"
#include "tests/support/testing.h"
#include "tests/support/typed_tasks.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr size_t kAll = 100;

/// The texts that are pinned, by name.
using Pins = std::map<std::string, std::string>;

/// A computation whose sketches are pinned as `group`/`sketch`.
struct Case {
  std::string group;
  Computation computation;
  Target target;
  uint64_t seed = 0;
  bool only_instructions = false;  ///< Leaves out the sketches of plain arithmetic.
};

void add_kinds(std::vector<Case>& cases, const Target& target, uint64_t seeds) {
  for (const std::string& kind : computation_kinds()) {
    for (uint64_t seed = 0; seed < seeds; ++seed) {
      std::mt19937_64 random(seed);
      cases.push_back({target.kind_name() + "/sketch", awkward_computation(kind, random), target, seed});
      if (seed % 3 == 0)
        cases.push_back({target.kind_name() + "/range", awkward_range(kind, random), target, seed});
    }
  }
}

/// A device that has the instruction, and no other extension.
Target device_with(const MatrixInstruction& row) {
  if (row.fragment == Fragment::Warp) return example_gpu();
  Target target = example_cpu();
  target.cpu.isa = row.isa;
  if (!row.extension.empty()) target.cpu.extensions = {row.extension};
  return target;
}

/// The padded convolution comes first.
std::vector<Computation> products_for(const MatrixInstruction& row) {
  std::mt19937_64 random(0);
  const bool is_for_gpu = row.fragment == Fragment::Warp;
  if (!is_for_gpu && row.w == DataType::Uint8)
    return {awkward_block_product(4, random), awkward_block_product(8, random)};
  if (row.w == DataType::Normed8) {
    const Graph convolution = graph_of_text(products_to_round().at("a padded convolution"));
    return {with_method(convolution, "int8_plain64", device_with(row)).tasks.back().computation};
  }
  std::vector<Computation> products =
      is_for_gpu ? products_for_gpu(&row, random) : awkward_products({row.x, row.w}, random);
  std::swap(products.front(), products.at(2));
  return products;
}

void add_instructions(std::vector<Case>& cases, size_t products_of_each) {
  for (const MatrixInstruction& row : matrix_instructions()) {
    const Target target = device_with(row);
    const std::string group = fmt::format("{}/{}.{}.{}.{}", target.kind_name(), row.isa, row.name,
                                          facts_of(row.x).name, facts_of(row.w).name);
    for (const Computation& product : products_for(row) | std::views::take(products_of_each))
      cases.push_back({.group = group, .computation = product, .target = target, .only_instructions = true});
  }
}

void add_scaled_methods(std::vector<Case>& cases) {
  Target target = example_cpu();
  target.cpu.isa = "avx512";
  target.cpu.extensions = {"avx512_bf16", "amx"};
  target.cpu.has_adders = true;
  for (const Leeway leeway : {Leeway::Even, Leeway::Round}) {
    Computation dense =
        chain_of_text("input x[21, 70]\nconst w[67, 70]\ny[m, n] = sum(k; x[m, k] * w[n, k])");
    for (Tensor& tensor : dense.tensors)
      tensor.leeway = tensor.role == Role::Constant ? leeway : Leeway::None;
    cases.push_back({"cpu/scaled", dense, target});
  }
}

/// Every kind of computation with fixed and varying sizes, chains, and each row of the table of instructions.
std::vector<Case> all_cases(uint64_t seeds, size_t products_of_each) {
  std::vector<Case> cases;
  for (const Target& target : {example_cpu(), example_gpu()}) {
    add_kinds(cases, target, seeds);
    for (const auto& [name, chain] : awkward_chains())
      cases.push_back({target.kind_name() + "/" + name, chain, target});
  }
  std::mt19937_64 random(0);
  for (const Computation& product : products_for_gpu(nullptr, random) | std::views::take(products_of_each))
    cases.push_back({"cuda/products", product, example_gpu()});
  Target vnni = example_cpu();
  vnni.cpu.extensions = {"avx512_vnni"};
  for (const Target& target : {example_cpu(), vnni}) {
    const Computation suits_winograd = awkward_products({DataType::Uint8, DataType::Int8}, random).at(3);
    cases.push_back({"cpu/bytes", suits_winograd, target});
  }
  add_instructions(cases, products_of_each);
  add_scaled_methods(cases);
  return cases;
}

/// Each knob is drawn by its name, so that a change in the order of the knobs changes no pin.
KnobValues drawn_knobs(const Sketch& sketch, uint64_t seed) {
  KnobValues values;
  for (const Knob& knob : sketch.knobs) {
    const std::vector<int64_t> choices = choices_for(sketch.knobs, values.size(), values, Snap::EvenSplits);
    std::mt19937_64 random(hash_combine(seed, stable_hash(knob.name)));
    values.push_back(choices[random() % choices.size()]);
  }
  return values;
}

/// The knobs' names, with the values that the default schedule prefers.
std::string preferences_of(const Sketch& sketch) {
  const KnobValues values = preferred_knobs(sketch.knobs);
  std::set<std::string> named;
  for (size_t k = 0; k < values.size(); ++k)
    named.insert(fmt::format("{}={}", sketch.knobs[k].name, values[k]));
  return fmt::format("{}\n", fmt::join(named, " "));
}

Pins pins_of(const std::vector<Case>& cases,
             const std::function<std::string(const SketchSpace&, const Case&)>& text_of) {
  Pins pins;
  for (const Case& one : cases) {
    std::vector<Sketch> sketches = generate_sketches(one.computation, one.target);
    if (one.only_instructions) {
      std::erase_if(sketches, [](const Sketch& sketch) {
        return std::ranges::none_of(sketch.steps,
                                    [](const Step& step) { return std::holds_alternative<Tensorize>(step); });
      });
    }
    for (const Sketch& sketch : sketches)
      pins[one.group + "/" + sketch.name] += text_of({one.computation, sketch, one.target, false}, one);
  }
  return pins;
}

/// Also writes each text under goldens/`kind` in the build folder, where those of two builds can be compared.
void expect_stored(const Pins& pins, const std::string& kind) {
  const std::filesystem::path texts = beside_executable("../goldens") / kind;
  std::filesystem::remove_all(texts);
  std::string lines;
  for (const auto& [name, text] : pins) {
    write_file(texts / (name + ".txt"), text);
    lines += fmt::format("{} {:016x}\n", name, stable_hash(text));
  }
  const std::filesystem::path file = std::filesystem::path(RUNNEL_TEST_DIR) / "goldens" / (kind + ".txt");
  if (qEnvironmentVariableIsSet("RUNNEL_RENEW_GOLDENS")) write_file(file, lines);
  const std::string stored = read_file(file);
  std::istringstream each(lines);
  for (std::string line; std::getline(each, line);) {
    QVERIFY2(stored.find(line) != std::string::npos,
             (line + " has changed; if that is meant, run this suite with RUNNEL_RENEW_GOLDENS=1").c_str());
  }
  QCOMPARE(lines, stored);
}

}  // namespace

class GoldensTest : public QObject {
  Q_OBJECT

 private slots:
  void the_tasks_and_nests_are_as_stored() {
    Pins pins = pins_of(all_cases(6, kAll), [](const SketchSpace& space, const Case& one) {
      return preferences_of(space.sketch()) +
             to_string(space.concrete_nest(drawn_knobs(space.sketch(), one.seed)));
    });
    for (const Target& target : {example_cpu(), example_gpu()}) {
      for (const auto& model : std::filesystem::directory_iterator(model_folder(""))) {
        if (!model.is_directory()) continue;
        std::string& keys = pins[target.kind_name() + "/tasks/" + model.path().filename().string()];
        for (const Task& task : load_workload({model.path() / "model.onnx"}, target).tasks)
          keys += task.key + "\n";
      }
    }
    expect_stored(pins, "nests");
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

  void the_generated_code_is_as_stored() {
    const Pins pins = pins_of(all_cases(2, 1), [](const SketchSpace& space, const Case& one) {
      const LoopNest nest = space.concrete_nest(space.repair(drawn_knobs(space.sketch(), one.seed)));
      return source_of(nest, one.target, one.target.has_own_memory() ? 0 : 1);  // CUDA C++, or assembly.
    });
    expect_stored(pins, "code");
  }
};

QTEST_GUILESS_MAIN(GoldensTest)
#include "goldens_test.moc"
