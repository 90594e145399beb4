#include "compile_call.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <unordered_map>

#include "claims.h"
#include "compile_watch.h"
#include "rushlight/binding.h"

namespace rushlight::python {
namespace {

using Kind = Structure::Kind;

std::shared_ptr<PythonCircumstances> make_circumstances() {
  return {new PythonCircumstances, [](const PythonCircumstances* circumstances) {
            const HeldGil lock;
            delete circumstances;
          }};
}

/// Takes apart the values of a vectorcall.
void append_all(Structure& structure, Objects values, Structure::Parts& parts) {
  for (PyObject* value : values) structure.append(value, parts);
}

/// The arguments of a traced call. Containers are copied as far as they hold tensors.
class StandIns {
 public:
  StandIns(Objects arguments, std::vector<Tensor> tensors) {
    Structure::Parts parts{.tensors = {}, .objects = &originals_};
    Structure structure;
    append_all(structure, arguments, parts);
    if (parts.tensors.size() != tensors.size()) {
      throw Error("compile: another thread changed the arguments during the call");
    }
    values_ =
        structure.build_all(tensors, [&](std::size_t node, std::size_t end, nb::object built) {
          return chosen(structure.nodes().subspan(node, end - node), originals_[node],
                        std::move(built));
        });
    before_ = present(objects_before_);
  }

  const nb::list& values() const { return values_; }

  /// Repeats on the caller's containers what the function did to their copies.
  bool pass_on_changes(nb::handle observer) const {
    std::vector<nb::object> objects;
    const Structure after = present(objects);
    bool is_same = after == before_;
    for (std::size_t i = 0; is_same && i < objects.size(); ++i) {
      is_same = after.nodes()[i].kind != Kind::Tensor || objects[i].is(objects_before_[i]);
    }
    if (is_same) return false;
    nb::list pairs;
    for (const auto& [original, copy] : copies_)
      pairs.append(nb::make_tuple(copy, nb::handle(original)));
    observer.attr("write_back")(pairs);
    return true;
  }

 private:
  nb::object chosen(std::span<const Structure::Node> tree, const nb::object& original,
                    nb::object built) {
    if (built.is(original)) return original;
    if (std::ranges::count(tree, Kind::Tensor, &Structure::Node::kind) == 0) built = original;
    if (tree.front().kind == Kind::Tensor) built.attr("__dict__") = original.attr("__dict__");
    return copies_.try_emplace(original.ptr(), std::move(built)).first->second;
  }

  Structure present(std::vector<nb::object>& objects) const {
    Structure::Parts parts{.tensors = {}, .objects = &objects};
    Structure structure;
    for (const nb::handle value : values_) structure.append(value.ptr(), parts);
    return structure;
  }

  std::vector<nb::object> originals_;
  std::unordered_map<PyObject*, nb::object> copies_;
  nb::list values_;
  Structure before_;
  std::vector<nb::object> objects_before_;
};

}  // namespace

int PythonCircumstances::traverse(visitproc visit, void* arg) const {
  Py_VISIT(guards.description());
  if (const int status = arguments.traverse(visit, arg)) return status;
  return result.traverse(visit, arg);
}

PythonCall::PythonCall(nb::handle compiled, nb::handle function, PyObject* const* values,
                       std::size_t count, PyObject* keywords)
    : compiled_(compiled),
      function_(function),
      values_(values),
      count_(PyVectorcall_NARGS(count)),
      keywords_(keywords),
      arguments_(all_arguments(values, count_, keywords).size() + 1) {
  const Objects all = all_arguments(values, count_, keywords);
  parts_.tensors.reserve(all.size());
  append_all(arguments_, all, parts_);
  arguments_.append_leaf(keywords == nullptr ? Py_None : keywords);
}

const char* PythonCall::obstacle() const {
  if (parts_.has_overrides) return "is given a tensor whose class has a __torch_function__";
  if (parts_.is_too_deep) return "is given containers that are nested too deeply";
  return threads_in_mode != 0 && finds_override(nullptr, {}) ? "is called under a TorchFunctionMode"
                                                             : nullptr;
}

void PythonCall::wait_for_turn() const {
  std::vector<Use> uses;
  append_reads(uses, parts_.tensors);
  const Claim turn(uses, Claim::Kind::Pass);
}

bool PythonCall::fits(const detail::Circumstances& earlier) {
  const auto& circumstances = static_cast<const PythonCircumstances&>(earlier);
  const auto is_in_place = [this](const auto& pinned) {
    return detail::wrapper_of(parts_.tensors[pinned.first]) == pinned.second;
  };
  return arguments_ == circumstances.arguments &&
         std::ranges::all_of(circumstances.pinned, is_in_place) && circumstances.guards.hold();
}

void PythonCall::run_eagerly() {
  ran_eagerly_ = true;
  result_ = checked(vectorcall(function_.ptr(), values_, count_, keywords_));
}

nb::object PythonCall::call_with(const nb::list& values, nb::handle observer) const {
  const Watch watch(observer);
  PyObject* const* items = PySequence_Fast_ITEMS(values.ptr());
  nb::object result = checked(vectorcall(function_.ptr(), items, count_, keywords_));
  if (!Watch::sees_all()) detail::stop_tracing("runs in a debugger, or starts a profiler");
  return result;
}

detail::Invocation::Traced PythonCall::run_traced(TensorList stand_ins) {
  nb::list leaves;
  for (const Structure::Node& node : arguments_.nodes()) {
    if (node.kind != Kind::Tensor) leaves.append(node.object);
  }
  nb::list tensors;
  for (const Tensor& tensor : parts_.tensors) tensors.append(wrap(tensor));
  const nb::object observer = compiled_.attr("_observe")(leaves, tensors);
  const std::shared_ptr<PythonCircumstances> circumstances = make_circumstances();
  std::vector<Tensor> given(stand_ins.begin(), stand_ins.end());
  for (const nb::handle position : observer.attr("pinned")) {
    const auto index = nb::cast<std::size_t>(position);
    given[index] = parts_.tensors[index];
    circumstances->pinned.emplace_back(index, detail::wrapper_of(given[index]));
  }
  const StandIns arguments(all_arguments(values_, count_, keywords_), std::move(given));
  nb::object result;
  is_running_ = true;
  try {
    result = call_with(arguments.values(), observer);
  } catch (const nb::python_error&) {
    arguments.pass_on_changes(observer);
    throw;
  }
  is_running_ = false;

  Traced traced = {.results = {}, .circumstances = circumstances};
  const bool changed_arguments = arguments.pass_on_changes(observer);
  circumstances->arguments = arguments_;
  circumstances->result = take_apart(result, observer, traced.results);
  const nb::object findings = observer.attr("finish")();
  circumstances->guards = Guards(findings[0]);
  traced.unsettled = changed_arguments ? "changes a container among its arguments"
                                       : nb::cast<std::string>(findings[1]);
  return traced;
}

Structure PythonCall::take_apart(nb::handle result, nb::handle observer,
                                 std::vector<Tensor>& tensors) {
  const nb::object is_known = observer.attr("is_known");
  std::vector<nb::object> objects;
  Structure::Parts parts{.tensors = {}, .objects = &objects, .is_leaf = is_known};
  Structure structure;
  structure.append(result.ptr(), parts);
  tensors = std::move(parts.tensors);

  for (std::size_t i = 0; i < objects.size(); ++i) {
    const Structure::Node& node = structure.nodes()[i];
    const bool is_made_anew = node.kind != Kind::Leaf && !parts.has_overrides;
    const bool is_tensor_part = i > 0 && structure.nodes()[i - 1].kind == Kind::Tensor &&
                                structure.nodes()[i - 1].items != 0;
    if (is_made_anew || is_plain_value(objects[i].ptr()) || nb::cast<bool>(is_known(objects[i]))) {
      continue;
    }
    detail::stop_tracing(parts.has_overrides
                             ? "returns a tensor whose class has a __torch_function__"
                         : is_tensor_part ? "returns a tensor that it has given attributes"
                                          : "returns a new " + name_of_type(objects[i]));
    // Only the caller may keep those objects.
    tensors.clear();
    unrepeatable_ = nb::borrow(result);
    return {};
  }
  return structure;
}

void PythonCall::deliver(const detail::Circumstances& circumstances, std::vector<Tensor> results) {
  result_ = unrepeatable_
                ? std::move(unrepeatable_)
                : static_cast<const PythonCircumstances&>(circumstances).result.build(results);
}

void PythonCall::run_replay(std::int64_t bytes, const std::function<void()>& work) {
  // As much as a few operators that would keep the lock.
  constexpr std::int64_t kFewBytes = 64 * kFewElements;
  if (bytes <= kFewBytes) return work();
  const Claim claim({}, Claim::Kind::Replay);
  without_gil(work);
}

bool PythonCall::is_wrapper_forgotten(const Tensor& tensor) const {
  auto* wrapper = static_cast<PyObject*>(detail::wrapper_of(tensor));
  return wrapper != nullptr && Py_REFCNT(wrapper) == 1;
}

void PythonCall::collect_garbage() { PyGC_Collect(); }

std::string PythonCall::location() {
  const HeldGil lock;
  return nb::cast<std::string>(compiled_.attr("_location")(is_running_));
}

void PythonCall::warn(const std::string& message) { compiled_.attr("_warn")(message); }

}  // namespace rushlight::python
