#pragma once

#include <iterator>
#include <type_traits>
#include <utility>

namespace armnn {

/// Gives what a function makes of another iterator's elements.
template <typename Function, typename Iterator>
class TransformIterator {
  using Traits = std::iterator_traits<Iterator>;

 public:
  using iterator_category = typename Traits::iterator_category;
  using difference_type = typename Traits::difference_type;
  using reference = std::invoke_result_t<const Function&, typename Traits::reference>;
  using value_type = std::decay_t<reference>;
  using pointer = void;

  TransformIterator() = default;
  TransformIterator(Iterator position, Function function)
      : position_(position), function_(std::move(function)) {}
  TransformIterator(const TransformIterator&) = default;
  /// A lambda cannot be assigned, and is then the same on both sides anyway.
  TransformIterator& operator=(const TransformIterator& other) {
    if (this == &other) return *this;
    position_ = other.position_;
    if constexpr (std::is_copy_assignable_v<Function>) function_ = other.function_;
    return *this;
  }

  reference operator*() const { return function_(*position_); }
  reference operator[](difference_type steps) const { return *(*this + steps); }

  TransformIterator& operator+=(difference_type steps) {
    std::advance(position_, steps);
    return *this;
  }
  TransformIterator& operator-=(difference_type steps) { return *this += -steps; }
  TransformIterator& operator++() { return *this += 1; }
  TransformIterator& operator--() { return *this -= 1; }
  TransformIterator operator++(int) { return std::exchange(*this, *this + 1); }
  TransformIterator operator--(int) { return std::exchange(*this, *this - 1); }
  TransformIterator operator+(difference_type steps) const { return TransformIterator(*this) += steps; }
  TransformIterator operator-(difference_type steps) const { return *this + -steps; }
  difference_type operator-(const TransformIterator& other) const { return position_ - other.position_; }

  bool operator==(const TransformIterator& other) const { return position_ == other.position_; }
  bool operator!=(const TransformIterator& other) const { return position_ != other.position_; }
  bool operator<(const TransformIterator& other) const { return position_ < other.position_; }
  bool operator>(const TransformIterator& other) const { return other < *this; }
  bool operator<=(const TransformIterator& other) const { return !(other < *this); }
  bool operator>=(const TransformIterator& other) const { return !(*this < other); }

 private:
  Iterator position_{};
  Function function_;
};

template <typename Function, typename Iterator>
TransformIterator<Function, Iterator> MakeTransformIterator(Iterator position, Function function) {
  return {position, std::move(function)};
}

}  // namespace armnn
