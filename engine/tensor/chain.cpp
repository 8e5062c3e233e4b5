#include "engine/tensor/chain.h"

#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/operators.h"
#include "engine/tensor/walk.h"

namespace runnel {
namespace {

void swap_axis_names(Stage& stage, const std::string& one, const std::string& other) {
  map_formulas(stage, substitution({{one, Formula::symbol(other)}, {other, Formula::symbol(one)}}));
  for (std::vector<Axis>* axes : {&stage.axes, &stage.reduce_axes}) {
    for (Axis& axis : *axes) axis.name = axis.name == one ? other : axis.name == other ? one : axis.name;
  }
}

class ChainMaker {
 public:
  bool add(const Link& link, bool is_last) {
    link_ = canonicalize(link.computation, false);
    written_.clear();
    renamed_.clear();
    for (size_t position = 0; Tensor argument : link_.arguments()) {
      if (const std::optional<size_t> source = link.sources[position++]) {
        written_[argument.name] = outputs_[*source];
        continue;
      }
      std::string& name = renamed_[argument.name];
      name = argument.name = chain_.fresh_name(argument.name);
      chain_.tensors.push_back(std::move(argument));
    }
    for (const Stage& stage : link_.stages) {
      const bool is_output = &stage == &link_.stages.back();
      if (!add(stage, is_output ? link.name : stage.target.tensor, is_output && is_last)) return false;
    }
    outputs_.push_back(written_.at(link_.output().name));
    return true;
  }

  Computation take() { return std::move(chain_); }

 private:
  /// A stage of the chain, and how its own link stored what it computes.
  struct Written {
    size_t stage = 0;
    Shape shape;
    Access target;
    Walk walk;
  };

  /// The same element in the chain's tensor.
  std::optional<Access> traced(const Stage& reader, const Access& read) const {
    if (!written_.contains(read.tensor))
      return Access{renamed_.at(read.tensor), read.indices, read.checked, read.fill};
    const Written& source = written_.at(read.tensor);
    const Stage& writer = chain_.stages[source.stage];
    if (read.mentions(kGathered)) return {};
    if (source.shape == link_.tensor(read.tensor).shape && source.target.indices == writer.target.indices)
      return Access{writer.target.tensor, read.indices, read.checked, read.fill};
    const std::optional<Walk> walk = read.checked == 0 ? walk_of(link_, reader, read) : std::nullopt;
    const std::optional<Bindings> position =
        walk ? solve_axes(writer, source.walk, element_count(source.shape), *walk, reader) : std::nullopt;
    if (!position) return {};
    Access element{writer.target.tensor, {}};
    for (const Axis& axis : writer.axes) element.indices.push_back(position->at(axis.name));
    return element;
  }

  bool can_trace(const Stage& stage) const {
    return std::ranges::all_of(stage.loads(),
                               [&](const Access& read) { return traced(stage, read).has_value(); });
  }

  /// Where query heads share their keys, one stage counts the heads in groups and the next straight through.
  /// The reader must then count in groups too.
  std::optional<Stage> traceable(const Stage& stage) const {
    if (can_trace(stage)) return stage;
    for (const auto& [name, source] : written_) {
      for (const Axis& members : chain_.stages[source.stage].axes) {
        for (const Axis& axis : stage.axes) {
          if (members.extent.varies() || axis.extent.varies() || axis.extent == members.extent ||
              axis.extent % members.extent != 0)
            continue;
          Stage grouped = stage;
          split_axis(grouped, axis.name, members.extent);
          if (can_trace(grouped)) return grouped;
        }
      }
    }
    return {};
  }

  void adopt_axis_names(Stage& stage) const {
    std::set<std::string> settled;
    for (size_t read = 0; read < stage.loads().size(); ++read) {
      if (!written_.contains(stage.loads()[read].tensor)) continue;
      for (size_t d = 0;
           const Axis& axis : chain_.stages[written_.at(stage.loads()[read].tensor).stage].axes) {
        const Formula index = traced(stage, stage.loads()[read]).value().indices[d++];
        if (index.op() != Op::Symbol || settled.contains(index.name()) || settled.contains(axis.name))
          continue;
        swap_axis_names(stage, index.name(), axis.name);
        settled.insert(axis.name);
      }
    }
  }

  bool add(const Stage& given, const std::string& name, bool is_output) {
    const std::optional<Stage> found = traceable(given);
    if (!found) return false;
    Stage own = *found;
    adopt_axis_names(own);
    Stage stage = own;
    for (Value* part : {&stage.term, &stage.result})
      *part = map_loads(*part, [&](const Access& read) { return Value::load(traced(own, read).value()); });
    Tensor target = link_.tensor(own.target.tensor);
    written_[target.name] = {chain_.stages.size(), target.shape, own.target,
                             walk_of(link_, own, own.target).value()};
    stage.target.tensor = target.name = chain_.fresh_name(name);
    if (!is_output) {
      target.role = Role::Temporary;
      target.shape = shape_of(stage.axes);
      stage.target.indices = operators::symbols(stage.axes);
    }
    chain_.tensors.push_back(std::move(target));
    chain_.stages.push_back(std::move(stage));
    return true;
  }

  Computation chain_;
  std::vector<Written> outputs_;  ///< Of each link.
  // The link that is being added, and what its names mean in the chain.
  Computation link_;
  std::map<std::string, Written> written_;
  std::map<std::string, std::string> renamed_;
};

}  // namespace

std::optional<Computation> chain_of(const std::vector<Link>& links) {
  ChainMaker maker;
  for (const Link& link : links) {
    if (!maker.add(link, &link == &links.back())) return {};
  }
  return maker.take();
}

}  // namespace runnel
