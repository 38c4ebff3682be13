// SharedList, a list of constant elements that other lists may hold too, so that a large element that has not
// changed need not be copied.
#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

namespace aortc {

// Reading touches no reference count. The last list that holds an element frees it, so the loop thread may
// read a list but must never own one.
template <class T>
class SharedList {
 public:
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    using pointer = const T*;
    using reference = const T&;

    Iterator() = default;
    explicit Iterator(const std::shared_ptr<const T>* place) noexcept : place_(place) {}

    const T& operator*() const noexcept { return **place_; }
    const T* operator->() const noexcept { return place_->get(); }
    Iterator& operator++() noexcept {
      ++place_;
      return *this;
    }
    Iterator operator++(int) noexcept { return Iterator(place_++); }
    difference_type operator-(const Iterator& other) const noexcept { return place_ - other.place_; }
    bool operator==(const Iterator&) const = default;

   private:
    const std::shared_ptr<const T>* place_ = nullptr;
  };

  SharedList() = default;
  // Implicit, so that a function that reads a list can also be given a plain vector.
  SharedList(std::vector<T> elements) {  // NOLINT(google-explicit-constructor)
    for (T& element : elements) push_back(std::move(element));
  }

  size_t size() const noexcept { return elements_.size(); }
  bool empty() const noexcept { return elements_.empty(); }
  const T& operator[](size_t index) const noexcept { return *elements_[index]; }
  const T& at(size_t index) const { return *elements_.at(index); }
  const T& front() const noexcept { return *elements_.front(); }
  const T& back() const noexcept { return *elements_.back(); }
  Iterator begin() const noexcept { return Iterator(elements_.data()); }
  Iterator end() const noexcept { return Iterator(elements_.data() + elements_.size()); }

  void push_back(T element) { elements_.push_back(std::make_shared<const T>(std::move(element))); }
  // Appends an element of another list without copying it.
  void push_back_shared(const SharedList& other, size_t index) {
    elements_.push_back(other.elements_[index]);
  }
  // Whether both lists hold the very same element at this index.
  bool shares(const SharedList& other, size_t index) const noexcept {
    return index < size() && index < other.size() && elements_[index] == other.elements_[index];
  }

 private:
  std::vector<std::shared_ptr<const T>> elements_;
};

}  // namespace aortc
