#include "engine/tensor/serialize.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "engine/formula/print.h"
#include "engine/formula/rewrite.h"
#include "engine/support/error.h"
#include "engine/support/hash.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

using Json = nlohmann::json;

/// In the order of the enumerators.
constexpr std::array<std::string_view, 3> kLeeways{"none", "even", "round"};

struct RoleName {
  Role role;
  std::string_view name;
};
constexpr std::array<RoleName, 5> kRoles{{{Role::Input, "input"},
                                          {Role::Constant, "constant"},
                                          {Role::Temporary, "temporary"},
                                          {Role::Output, "output"},
                                          {Role::Derived, "derived"}}};

// Floats are stored as text, since JSON has no infinity.
Json store_float(float value) { return fmt::format("{}", value); }

float read_float(const std::string& text) {
  float value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
    throw InputError(fmt::format("'{}' is not a number", text));
  }
  return value;
}

Json store_access(const Access& access) {
  Json stored{{"tensor", access.tensor}, {"at", Json::array()}};
  for (const Formula& index : access.indices) stored["at"].push_back(store_formula(index));
  if (access.checked != 0) stored.update({{"checked", access.checked}, {"fill", store_float(access.fill)}});
  return stored;
}

Access read_access(const Json& stored) {
  Access access{identifier(stored.at("tensor")),
                {},
                stored.value("checked", 0U),
                read_float(stored.value("fill", "0"))};
  for (const Json& index : stored.at("at")) access.indices.push_back(read_formula(index));
  return access;
}

DataType read_type(const std::string& name) {
  const std::optional<DataType> type = type_named(name);
  if (!type || type == DataType::Float64)
    throw InputError(fmt::format("unknown type '{}'; a newer Runnel may know it", name));
  return *type;
}

Json store_value(const Value& value) {
  if (value.op() == ValueOp::Constant) return store_float(value.constant());
  if (value.op() == ValueOp::Load) return store_access(value.access());
  Json list = Json::array({op_name(value.op())});
  if (value.op() == ValueOp::Index) list.push_back(store_formula(value.formula()));
  if (value.op() == ValueOp::Cast) list.push_back(facts_of(value.cast_type()).name);
  for (const Value& operand : value.operands()) list.push_back(store_value(operand));
  return list;
}

Value read_value(const Json& stored) {
  if (stored.is_string()) return read_float(stored);
  if (stored.is_object()) return Value::load(read_access(stored));
  if (stored.at(0) == op_name(ValueOp::Reduced)) return Value::reduced();
  if (stored.at(0) == op_name(ValueOp::Index)) return Value::index(read_formula(stored.at(1)));
  if (stored.at(0) == op_name(ValueOp::Cast))
    return Value::cast(read_type(stored.at(1)), read_value(stored.at(2)));
  const std::string name = stored.at(0);
  if (!op_named(name)) refuse_operation(name);
  const ValueOp op = op_named(name).value();
  std::vector<Value> operands(arity_of(op));
  for (size_t at = 0; at < operands.size(); ++at) operands[at] = read_value(stored.at(at + 1));
  if (op == ValueOp::Gather && operands[0].op() != ValueOp::Load) throw InputError("a gather lacks its load");
  return Value::make(op, std::move(operands));
}

Reducer read_reducer(const Json& stored) {
  if (stored == "sum") return Reducer::Sum;
  if (stored == "max") return Reducer::Max;
  throw InputError(fmt::format("unknown reducer {}; a newer Runnel may know it", stored.dump()));
}

Json store_axes(const std::vector<Axis>& axes) {
  Json list = Json::array();
  for (const Axis& axis : axes) list.push_back(Json::array({axis.name, axis.extent}));
  return list;
}

std::vector<Axis> read_axes(const Json& stored) {
  std::vector<Axis> axes;
  for (const Json& axis : stored) axes.push_back({identifier(axis.at(0)), axis.at(1).get<Size>()});
  return axes;
}

/// Tensors and axes are named by their positions.
Computation without_names(Computation computation) {
  std::map<std::string, std::string> tensors;
  for (Tensor& tensor : computation.tensors) {
    tensor.name = tensors.emplace(tensor.name, fmt::format("t{}", tensors.size())).first->second;
  }
  for (Stage& stage : computation.stages) {
    Bindings axes;
    for (auto* list : {&stage.axes, &stage.reduce_axes}) {
      for (Axis& axis : *list) {
        axis.name =
            axes.emplace(axis.name, Formula::symbol(fmt::format("a{}", axes.size()))).first->second.name();
      }
    }
    map_formulas(stage, substitution(axes));
    map_accesses(stage, [&](Access access) {
      access.tensor = tensors.at(access.tensor);
      return access;
    });
  }
  return computation;
}

}  // namespace

Json computation_to_json(const Computation& computation) {
  Json stored;
  for (const Tensor& tensor : computation.tensors) {
    stored["tensors"].push_back({{"name", tensor.name},
                                 {"shape", tensor.shape},
                                 {"role", std::ranges::find(kRoles, tensor.role, &RoleName::role)->name}});
    if (tensor.type != DataType::Float32) stored["tensors"].back()["type"] = facts_of(tensor.type).name;
    if (tensor.leeway != Leeway::None)
      stored["tensors"].back()["leeway"] = kLeeways.at(static_cast<size_t>(tensor.leeway));
  }
  for (const Stage& stage : computation.stages) {
    Json entry{{"target", store_access(stage.target)},
               {"axes", store_axes(stage.axes)},
               {"result", store_value(stage.result)}};
    if (stage.reduces()) {
      entry["reduce_axes"] = store_axes(stage.reduce_axes);
      entry["reducer"] = stage.reducer == Reducer::Sum ? "sum" : "max";
      entry["term"] = store_value(stage.term);
    }
    for (const auto& [position, limit] : stage.guards)
      entry["guards"].push_back(Json::array({store_formula(position), limit}));
    stored["stages"].push_back(std::move(entry));
  }
  return stored;
}

Computation restatement_from_json(const Json& stored) {
  Computation computation;
  for (const Json& tensor : stored.at("tensors")) {
    const auto* role = std::ranges::find(kRoles, tensor.at("role").get<std::string>(), &RoleName::name);
    if (role == kRoles.end()) throw InputError("unknown tensor role " + tensor.at("role").dump());
    const auto* leeway = std::ranges::find(kLeeways, tensor.value("leeway", "none"));
    if (leeway == kLeeways.end()) throw InputError("unknown leeway " + tensor.at("leeway").dump());
    computation.tensors.push_back({identifier(tensor.at("name")), tensor.at("shape"), role->role,
                                   read_type(tensor.value("type", "float32")),
                                   static_cast<Leeway>(leeway - kLeeways.begin())});
  }
  for (const Json& entry : stored.at("stages")) {
    Stage stage{read_access(entry.at("target")), read_axes(entry.at("axes"))};
    stage.result = read_value(entry.at("result"));
    if (entry.contains("reduce_axes")) {
      stage.reduce_axes = read_axes(entry.at("reduce_axes"));
      stage.reducer = read_reducer(entry.at("reducer"));
      stage.term = read_value(entry.at("term"));
    }
    for (const Json& guard : entry.value("guards", Json::array()))
      stage.guards.push_back({read_formula(guard.at(0)), guard.at(1).get<Size>()});
    computation.stages.push_back(std::move(stage));
  }
  return computation;
}

Computation computation_from_json(const Json& stored) {
  Computation computation = restatement_from_json(stored);
  const auto is_guarded = [](const Stage& stage) { return !stage.guards.empty(); };
  if (std::ranges::count(computation.tensors, Role::Derived, &Tensor::role) > 0 ||
      std::ranges::any_of(computation.stages, is_guarded))
    throw InputError("only a sketch may have derived tensors or guards");
  validate(computation);
  return computation;
}

std::string computation_key(const Computation& computation) {
  return fmt::format("{:016x}", stable_hash(computation_to_json(without_names(computation)).dump()));
}

}  // namespace runnel
