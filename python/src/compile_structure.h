#pragma once

// Takes the arguments or the result of a compiled function apart, and puts them together again.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "errors.h"
#include "rushlight/tensor.h"

namespace rushlight::python {

/// Whether the object never changes and may be replaced by an equal one, as a number may.
bool is_plain_value(PyObject* object);

/// Whether no function can tell the two apart, other than by `is`. So 1, 1.0 and True differ, as do
/// 0.0 and -0.0, while NaN equals itself. It runs no Python code.
bool same_value(PyObject* first, PyObject* second);

/// Trees of tuples, lists, dictionaries and dataclasses, whose tensors are kept elsewhere.
class Structure {
 public:
  enum class Kind : std::uint8_t { Leaf, Tensor, Tuple, List, Dict, Record };

  /// Its children follow it: the items, as keys and values for a `Dict`, and then the names and
  /// values of the attributes. A tensor that has attributes has their dictionary as a leaf.
  struct Node {
    Kind kind;
    std::int32_t items;
    std::int32_t attributes;
    /// A leaf itself, or else the type.
    nb::object object;
  };

  /// Where `append` leaves what the structure does not keep.
  struct Parts {
    std::vector<Tensor> tensors;
    /// If it is set, it receives the object of each node.
    std::vector<nb::object>* objects = nullptr;
    /// If it is set, the containers that it accepts stay whole.
    nb::handle is_leaf = {};
    bool has_overrides = false;
    /// Whether some containers were too deep to take apart, as those are that hold themselves.
    bool is_too_deep = false;
  };

  /// May exchange the object that was built for a node, whose children end before `end`.
  using Finish = std::function<nb::object(std::size_t node, std::size_t end, nb::object built)>;

  Structure() = default;
  explicit Structure(std::size_t expected_nodes) { nodes_.reserve(expected_nodes); }

  void append(PyObject* tree, Parts& parts) { append(tree, parts, 0); }
  void append_leaf(PyObject* leaf) { nodes_.push_back({Kind::Leaf, 0, 0, nb::borrow(leaf)}); }

  /// The first tree, in new containers.
  nb::object build(std::span<Tensor> tensors) const;
  /// All trees.
  nb::list build_all(std::span<Tensor> tensors, const Finish& finish) const;

  bool operator==(const Structure& other) const;
  std::span<const Node> nodes() const { return nodes_; }
  int traverse(visitproc visit, void* arg) const;

 private:
  void append(PyObject* tree, Parts& parts, int depth);
  std::int32_t append_items(Kind kind, PyObject* container, Parts& parts, int depth);
  std::int32_t append_attributes(PyObject* record, Parts& parts, int depth);
  void append_whole(PyObject* leaf, Parts& parts);

  std::vector<Node> nodes_;
};

}  // namespace rushlight::python
