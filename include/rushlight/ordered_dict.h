#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "rushlight/error.h"

namespace rushlight {

/// Values by name, in the order in which they were inserted. `Key` is a kind of string.
template <class Key, class Value>
class OrderedDict {
 public:
  class Item {
   public:
    Item(Key key, Value value) : key_(std::move(key)), value_(std::move(value)) {}

    const Key& key() const { return key_; }
    Value& value() { return value_; }
    const Value& value() const { return value_; }
    Value& operator*() { return value_; }
    const Value& operator*() const { return value_; }
    Value* operator->() { return &value_; }
    const Value* operator->() const { return &value_; }

   private:
    Key key_;
    Value value_;
  };

  OrderedDict() = default;
  OrderedDict(std::initializer_list<Item> items) {
    for (const Item& item : items) insert(item.key(), item.value());
  }

  /// Throws a `ValueError` if the key is there already.
  Value& insert(Key key, Value value) {
    if (contains(key)) throw ValueError("the name '" + key + "' is taken; expected a new one");
    items_.emplace_back(key, std::move(value));
    positions_.emplace(std::move(key), items_.size() - 1);
    return items_.back().value();
  }

  bool contains(const Key& key) const { return positions_.contains(key); }
  /// Null if the key is missing.
  Value* find(const Key& key) { return contains(key) ? &(*this)[key] : nullptr; }
  const Value* find(const Key& key) const { return contains(key) ? &(*this)[key] : nullptr; }
  /// Throws an `IndexError` if the key is missing.
  Value& operator[](const Key& key) { return items_[position_of(key)].value(); }
  const Value& operator[](const Key& key) const { return items_[position_of(key)].value(); }

  std::size_t size() const { return items_.size(); }
  bool is_empty() const { return items_.empty(); }
  auto begin() { return items_.begin(); }
  auto begin() const { return items_.begin(); }
  auto end() { return items_.end(); }
  auto end() const { return items_.end(); }

  const std::vector<Item>& items() const { return items_; }
  std::vector<Key> keys() const {
    std::vector<Key> result;
    result.reserve(size());
    for (const Item& item : items_) result.push_back(item.key());
    return result;
  }
  std::vector<Value> values() const {
    std::vector<Value> result;
    result.reserve(size());
    for (const Item& item : items_) result.push_back(item.value());
    return result;
  }

 private:
  std::size_t position_of(const Key& key) const {
    const auto found = positions_.find(key);
    if (found == positions_.end()) throw IndexError("there is no item named '" + key + "'");
    return found->second;
  }

  std::vector<Item> items_;
  std::unordered_map<Key, std::size_t> positions_;
};

}  // namespace rushlight
