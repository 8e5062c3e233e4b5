#include "engine/import/text/expression_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "engine/graph/partition.h"
#include "engine/import/text/stages.h"
#include "engine/schedule/structure.h"
#include "engine/support/hash.h"

namespace runnel {
namespace {

using namespace text;

DataType declared_type(const Declaration& declaration) {
  const std::optional<DataType> type = type_named(declaration.type.empty() ? "float32" : declaration.type);
  if (type && can_pass(*type)) return *type;
  fail(declaration.binding.at,
       fmt::format(
           "'{}' is no type of input; there are float32, float16, bfloat16, bool, int32, int64 and the like",
           declaration.type));
}

void declare_size(const Binding& size, const DimensionBindings& dimensions, const GivenInputs& given,
                  Meaning& meaning) {
  meaning.require_new(size.at, size.name);
  std::optional<Dimension> own;
  if (size.sizes.size() == 2) {
    own = SizeRange{meaning.size_of(size.sizes.front(), 0), meaning.size_of(size.sizes.back())};
    if (own->range.low > own->range.high) fail(size.at, "the range ends before it starts");
  }
  const bool takes_default =
      size.sizes.size() == 1 && !dimensions.contains(size.name) && !given.falls_back_on_range(size.name);
  meaning.sizes[size.name] =
      takes_default ? meaning.size_of(size.sizes.front()) : given.size_for(size.name, dimensions, own);
}

class GraphMaker {
 public:
  GraphMaker(const Program& program, const DimensionBindings& dimensions, GivenInputs& given) {
    std::vector<std::string> inputs;
    std::set<std::string> constants;
    for (const auto& [keyword, type, binding] : program.declarations) {
      if (keyword == "size") declare_size(binding, dimensions, given, meaning_);
      if (keyword == "input") meaning_.inputs.insert(inputs.emplace_back(binding.name));
      if (keyword == "const") constants.insert(binding.name);
    }
    for (const auto& [name, size] : dimensions) {
      if (!meaning_.sizes.contains(name)) throw InputError(fmt::format("it has no size '{}'", name));
    }
    given.refuse_missing_sizes();
    for (const Declaration& declaration : program.declarations) {
      if (declaration.keyword == "input" || declaration.keyword == "const") declare_tensor(declaration);
    }
    for (const Definition& definition : program.definitions) add_definition(definition, meaning_);
    choose_outputs(program);
    given.assign(inputs, [&](const std::string& name) { return constants.contains(name); });
    for (const std::string& name : constants) {
      GraphValue& value = graph_.values[values_.at(name)];
      value.is_seeded = given.find(name) == nullptr;
      if (!value.is_seeded) value.constant = given.elements_for(value);
    }
  }

  // Stages that share their rows run best as one kernel. Others become nodes, which then fuse as a model's
  // do.
  Graph run() {
    for (const auto& [indices, size] : meaning_.lookups) {
      require_range({&graph_, values_.at(indices)}, 0, size - 1, fmt::format("an index in '{}'", indices));
    }
    const std::vector<Stage> stages = needed_stages();
    if (outputs_.size() == 1 && stages.size() <= kMaxChainedStages && suit_one_kernel(stages)) {
      add_kernel(stages);
    } else {
      for (const Stage& stage : stages) add_kernel({stage});
    }
    for (const std::string& name : outputs_) {
      graph_.outputs.push_back(values_.at(name));
      graph_.values[graph_.outputs.back()].name = name;
    }
    return std::move(graph_);
  }

 private:
  void declare_tensor(const Declaration& declaration) {
    const Binding& binding = declaration.binding;
    GraphValue value{binding.name, {}, declared_type(declaration)};
    for (const Expression& size : binding.sizes) value.shape.push_back(meaning_.size_of(size));
    meaning_.add_tensor(binding.at, binding.name, {value.shape, value.type});
    if (declaration.keyword == "const") {
      if (varies(value.shape))
        fail(binding.at, "the shape of a constant cannot vary; declare it as an input");
      value.is_own = true;
      value.constant = Constant::seeded(element_count(value.shape), stable_hash(binding.name), value.type);
    }
    values_[binding.name] = graph_.add_value(value);
    if (!value.constant) graph_.inputs.push_back(values_[binding.name]);
  }

  void choose_outputs(const Program& program) {
    if (program.definitions.empty()) {
      fail({}, "the file defines no tensor; a definition reads y[i] = x[i] + 1");
    }
    for (const auto& [keyword, type, binding] : program.declarations) {
      if (keyword != "output") continue;
      if (std::ranges::find(program.definitions, binding.name, &Definition::name) ==
          program.definitions.end()) {
        fail(binding.at, fmt::format("nothing defines '{}'", binding.name));
      }
      outputs_.push_back(binding.name);
    }
    if (outputs_.empty()) outputs_.push_back(program.definitions.back().name);
  }

  std::vector<Stage> needed_stages() const {
    std::set<std::string> needed(outputs_.begin(), outputs_.end());
    for (const Stage& stage : std::views::reverse(meaning_.stages)) {
      if (!needed.contains(stage.target.tensor)) continue;
      for (const Access& access : stage.loads()) needed.insert(access.tensor);
    }
    std::vector<Stage> stages = meaning_.stages;
    std::erase_if(stages, [&](const Stage& stage) { return !needed.contains(stage.target.tensor); });
    return stages;
  }

  Computation computation_of(const std::vector<Stage>& stages) const {
    Computation computation{{}, stages};
    const auto add = [&](const std::string& name, Role role) {
      if (!computation.has_tensor(name)) {
        computation.tensors.push_back(
            {name, meaning_.tensors.at(name).shape, role, meaning_.tensors.at(name).type});
      }
    };
    for (const Stage& stage : stages) {
      for (const Access& access : stage.loads()) add(access.tensor, Role::Input);
      add(stage.target.tensor, &stage == &stages.back() ? Role::Output : Role::Temporary);
    }
    return computation;
  }

  bool suit_one_kernel(const std::vector<Stage>& stages) const {
    return std::ranges::any_of(stages, &Stage::reduces) && std::ranges::none_of(stages, has_reuse) &&
           !shared_rows(computation_of(stages)).empty();
  }

  void add_kernel(const std::vector<Stage>& stages) {
    Computation computation = computation_of(stages);
    Edges operands;
    for (const Tensor& tensor : computation.arguments()) {
      operands.push_back({&graph_, values_.at(tensor.name)});
    }
    if (operands.empty()) {
      // A node learns its graph from an operand.
      computation.tensors.push_back({computation.fresh_name("unused"), {}, Role::Input});
      operands.push_back(add_constant(graph_, {}, {0}));
    }
    validate(computation);
    const std::string& name = stages.back().target.tensor;
    const size_t last_letter = name.find_last_not_of('_');
    const std::string label = last_letter == std::string::npos ? name : name.substr(0, last_letter + 1);
    values_[name] = add_node(label, computation, operands, computation.output().type).id;
  }

  Meaning meaning_;
  Graph graph_;
  std::map<std::string, ValueId> values_;
  std::vector<std::string> outputs_;
};

}  // namespace

Graph parse_expressions(std::string_view source, const DimensionBindings& dimensions, GivenInputs& given) {
  if (source.size() > kMaxExpressionBytes) {
    throw InputError(fmt::format("an expression file may have {} bytes at most", kMaxExpressionBytes));
  }
  return GraphMaker(parse(source), dimensions, given).run();
}

}  // namespace runnel
