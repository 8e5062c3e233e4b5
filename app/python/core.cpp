// The module `runnel._core`, which runs a model that `runnel hand-over` has compiled. _core.pyi has its
// types.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <sys/mman.h>

#include <algorithm>

#include "app/python/arrays.h"
#include "engine/runtime/device.h"
#include "engine/runtime/model_image.h"
#include "engine/support/channel.h"
#include "engine/target/matrix_instructions.h"

namespace runnel::python {
namespace {

using GivenSizes = std::optional<std::map<std::string, int64_t>>;

nb::str text_of(const std::string& bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

template <class Rows>
std::string names_in(const Rows& rows) {
  std::string text;
  for (const auto& row : rows) text += fmt::format("{}{}", text.empty() ? "" : ", ", row.name);
  return text.empty() ? "none" : text;
}

/// What one call has gathered. A cache that stays in the conversation has null pointers.
struct Call {
  std::vector<Array> arrays{};
  std::vector<const int64_t*> shapes{};
  std::vector<const void*> inputs{};
  std::vector<void*> outputs{};
  std::vector<int64_t> sizes{};
  nb::handle first_on_gpu{};
};

/// A model, or one of its conversations.
class Instance {
 public:
  explicit Instance(std::shared_ptr<ModelInstance> model)
      : model_(std::move(model)),
        plan_(model_->image().plan),
        inputs_(std::span(model_->image().descriptions).first(plan_.input_count)),
        outputs_(std::span(model_->image().descriptions).subspan(plan_.input_count)),
        is_cache_(plan_.tensors.size()) {
    for (const model_tensor& input : inputs_) input_names_.push_back(text_of(input.name));
    for (size_t at = outputs_.size(); at-- > 0;) output_positions_[text_of(outputs_[at].name)] = at;
    for (const plan_cache& cache : plan_.caches) is_cache_[cache.input] = is_cache_[cache.output] = true;
  }

  Instance conversation() const {
    model_conversation* made = nullptr;
    {
      const nb::gil_scoped_release others_may_run;
      check_status(plan_begin_conversation(model_->get(), &made));
    }
    Instance result = *this;
    // Ending one waits for a turn.
    result.conversation_.reset(made, [](model_conversation* owned) {
      const nb::gil_scoped_release others_may_run;
      plan_end_conversation(owned);
    });
    return result;
  }

  bool was_captured() const { return plan_was_captured(model_->get()) != 0; }

  nb::list run(nb::handle names, const nb::dict& feed, const std::optional<std::vector<nb::object>>& out,
               const GivenSizes& sizes, std::optional<uintptr_t> stream) const {
    Call call;
    take_inputs(feed, call);
    find_sizes(sizes, call);
    const std::vector<size_t> wanted = positions_of(names);
    if (out && out->size() != wanted.size())
      throw InputError(fmt::format("`out` has {} arrays for {} outputs", out->size(), wanted.size()));
    std::vector<nb::object> results(outputs_.size());
    call.outputs.resize(outputs_.size());
    nb::list list;
    for (size_t at = 0; at < wanted.size(); ++at) {
      nb::object& result = results[wanted[at]];
      if (result && out)
        throw InputError(fmt::format("`out` has two arrays for output '{}'", outputs_[wanted[at]].name));
      if (!result) result = take_output(wanted[at], out ? (*out)[at] : nb::object(), call);
      list.append(result);
    }
    // The kernels write these too.
    for (size_t at = 0; at < outputs_.size(); ++at) {
      if (!results[at] && !is_cache_[inputs_.size() + at]) results[at] = take_output(at, {}, call);
    }

    if (stream && !call.first_on_gpu) throw InputError("a stream is given, but no input is on a GPU");
    if (call.first_on_gpu && !stream)
      stream = nb::cast<uintptr_t>(array_helper("current_stream")(call.first_on_gpu));
    void* const queue = std::bit_cast<void*>(stream.value_or(0));
    const plan_request request{call.sizes.data(), call.inputs.data(), call.outputs.data(),
                               conversation_ ? conversation_->kept : nullptr};
    {
      const nb::gil_scoped_release others_may_run;
      check_status(plan_take_turn(model_->get(), request, stream ? &queue : nullptr));
    }
    if (out) std::ranges::for_each(*out, note_write);
    return list;
  }

 private:
  void refuse_unknown_inputs(const nb::dict& feed) const {
    for (const auto [name, value] : feed) {
      if (std::ranges::any_of(input_names_, [&](const nb::str& known) { return known.equal(name); }))
        continue;
      throw InputError(
          fmt::format("the model has no input '{}'; it has {}", nb::str(name).c_str(), names_in(inputs_)));
    }
  }

  void take_inputs(const nb::dict& feed, Call& call) const {
    call.arrays.reserve(plan_.tensors.size());
    call.shapes.resize(inputs_.size());
    call.inputs.resize(inputs_.size());
    const char* on_host = nullptr;
    for (size_t at = 0; at < inputs_.size(); ++at) {
      const nb::handle value = PyDict_GetItem(feed.ptr(), input_names_[at].ptr());
      if (!value && is_cache_[at] && conversation_) continue;
      if (!value) {
        refuse_unknown_inputs(feed);
        const std::string advice = is_cache_[at] ? "pass it, or let `model.conversation()` keep it"
                                                 : "the model has " + names_in(inputs_);
        throw InputError(fmt::format("input '{}' is missing; {}", inputs_[at].name, advice));
      }
      const Array& array = call.arrays.emplace_back(input_array(value, inputs_[at]));
      call.shapes[at] = array.shape_ptr();
      call.inputs[at] = array.size() == 0 ? nullptr : array.data();
      if (!is_on_gpu(array)) {
        on_host = inputs_[at].name;
      } else if (!model_->image().is_for_gpu) {
        throw InputError(
            fmt::format("input '{}' is on a GPU, but the model is compiled for the CPU", inputs_[at].name));
      } else if (!call.first_on_gpu) {
        call.first_on_gpu = value;
      }
    }
    if (call.arrays.size() != feed.size()) refuse_unknown_inputs(feed);
    if (call.first_on_gpu && on_host != nullptr)
      throw InputError(
          fmt::format("input '{}' is in the host's memory, but must be on the GPU like the others", on_host));
  }

  bool is_a_dimension(size_t size, const Call& call) const {
    const auto is_it = [&](int term) {
      return plan_.terms[term].op == PLAN_SIZE && std::cmp_equal(plan_.terms[term].a, size);
    };
    for (size_t at = 0; at < inputs_.size(); ++at) {
      if (call.shapes[at] != nullptr && std::ranges::any_of(plan_.shape_terms[at], is_it)) return true;
    }
    return false;
  }

  void find_sizes(const GivenSizes& given, Call& call) const {
    for (const model_size& size : plan_.sizes) {
      const bool is_given = given && given->contains(size.name);
      if (!is_given && !is_a_dimension(call.sizes.size(), call))
        throw InputError(fmt::format("no given input has the size '{0}'; add sizes={{'{0}': N}}", size.name));
      call.sizes.push_back(is_given ? given->at(size.name) : 0);
    }
    check_status(plan_find_sizes(&model_->program(), call.shapes.data(), call.sizes.data()));
    if (!given) return;
    for (const auto& [name, value] : *given) {
      const auto size = std::ranges::find(plan_.sizes, name, &model_size::name);
      if (size == plan_.sizes.end())
        throw InputError(fmt::format("the model has no size '{}'; it has {}", name, names_in(plan_.sizes)));
      if (const int64_t found = call.sizes[size - plan_.sizes.begin()]; found != value)
        throw InputError(
            fmt::format("the size '{}' is {} in the inputs, but {} is asked for", name, found, value));
    }
  }

  /// No names, or an empty list of them, stand for all outputs.
  std::vector<size_t> positions_of(nb::handle names) const {
    std::vector<size_t> positions;
    if (nb::isinstance<nb::str>(names)) throw InputError("the names of the outputs must be a list, or None");
    for (const nb::handle name : names.is_none() ? nb::tuple() : nb::tuple(names)) {
      const nb::handle position = PyDict_GetItem(output_positions_.ptr(), name.ptr());
      if (!position) {
        throw InputError(fmt::format("the model has no output '{}'; it has {}", nb::str(name).c_str(),
                                     names_in(outputs_)));
      }
      positions.push_back(nb::cast<size_t>(position));
    }
    if (!positions.empty()) return positions;
    while (positions.size() < outputs_.size()) positions.push_back(positions.size());
    return positions;
  }

  nb::object take_output(size_t at, nb::object given, Call& call) const {
    const model_tensor& tensor = outputs_[at];
    std::vector<int64_t> shape(tensor.rank);
    check_status(plan_shape(&model_->program(), static_cast<int>(inputs_.size() + at), call.sizes.data(),
                            shape.data()));
    if (!given && !call.first_on_gpu) {
      NewArray made = new_host_array(tensor, shape);
      call.outputs[at] = made.data;
      return std::move(made.object);
    }
    if (!given) given = new_gpu_array(call.first_on_gpu, tensor, shape);
    const Array& array =
        call.arrays.emplace_back(output_array(given, tensor, shape, call.first_on_gpu.is_valid()));
    // `output_array` has found it writable.
    call.outputs[at] = array.size() == 0 ? nullptr : const_cast<void*>(array.data());
    return given;
  }

  std::shared_ptr<ModelInstance> model_;
  std::shared_ptr<model_conversation> conversation_;
  const PlanTables& plan_;
  std::span<const model_tensor> inputs_, outputs_;
  std::vector<bool> is_cache_;
  std::vector<nb::str> input_names_;
  nb::dict output_positions_;
};

nb::tuple receive(int descriptor, int threads) {
  std::optional<Frame> frame;
  std::unique_ptr<ModelInstance> model;
  {
    const nb::gil_scoped_release others_may_run;
    frame = Channel(descriptor, -1).receive();
    if (!frame) throw SystemError("the compiler sent no model");
    if (!frame->payload.empty()) model = std::make_unique<ModelInstance>(frame->payload, threads, descriptor);
  }
  return nb::make_tuple(text_of(frame->header), model ? nb::cast(Instance(std::move(model))) : nb::none());
}

std::vector<std::string> missing_extensions() {
  std::vector<std::string> names;
  for (const CpuExtension& extension : cpu_extensions()) {
    if (!extension.runs_here) names.push_back(extension.name);
  }
  return names;
}

/// Not every build of Python has `os.memfd_create`.
int memory_file() {
  const int descriptor = memfd_create("runnel", MFD_CLOEXEC);
  if (descriptor < 0) throw_errno("cannot create a memory file");
  return descriptor;
}

void raise_as(const char* kind, const std::exception& error) {
  PyErr_SetObject(nb::module_::import_("runnel._errors").attr(kind).ptr(), text_of(error.what()).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise_as("InputError", error);
  } catch (const SystemError& error) {
    raise_as("Error", error);
  }
}

}  // namespace
}  // namespace runnel::python

NB_MODULE(_core, module) {
  using namespace runnel::python;
  // PyTorch's caches hold models until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = RUNNEL_VERSION;
  nb::class_<Instance>(module, "Instance")
      .def("conversation", &Instance::conversation)
      .def("was_captured", &Instance::was_captured)
      .def("run", &Instance::run, nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg().none(),
           nb::arg().none());
  module.def("receive", receive);
  module.def("missing_extensions", missing_extensions);
  module.def("memory_file", memory_file);
}
