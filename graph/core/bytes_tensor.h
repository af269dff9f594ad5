// Making and reading BYTES tensors, whose elements are encoded images or text.
#pragma once

#include <cstdint>
#include <cstring>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "graph/core/tensor.h"

namespace sennit {

// Of shape [N]. Fails on an element of 4 GiB or more.
absl::StatusOr<Tensor> BytesTensor(const std::vector<std::string>& elements);

// Adds an element to a tensor's raw form.
void AppendBytesElement(std::string_view element, std::string& raw);

// A BYTES tensor's elements in order, as views of its memory. Lengths are trusted, since every
// `Tensor` that owns its bytes has passed `CheckTensorBytes`.
class BytesElements {
 public:
  class Iterator {
   public:
    using value_type = std::string_view;
    using difference_type = int64_t;

    Iterator() = default;
    Iterator(const char* position, int64_t left) : position_(position), left_(left) {}

    std::string_view operator*() const {
      uint32_t length = 0;
      std::memcpy(&length, position_, sizeof(length));
      return {position_ + sizeof(length), length};
    }
    Iterator& operator++() {
      position_ += sizeof(uint32_t) + (**this).size();
      --left_;
      return *this;
    }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const Iterator& other) const { return left_ == other.left_; }

    // Where the element's length is stored.
    const char* position() const { return position_; }

   private:
    const char* position_ = nullptr;
    int64_t left_ = 0;
  };

  // For a kernel, which gets only an address.
  BytesElements(const void* data, int64_t count) : first_(static_cast<const char*>(data), count) {}
  // The tensor's memory must outlive this and the views.
  explicit BytesElements(const Tensor& tensor)
      : BytesElements(tensor.bytes().data(), tensor.element_count()) {}

  Iterator begin() const { return first_; }
  static Iterator end() { return {}; }

 private:
  Iterator first_;
};

static_assert(std::forward_iterator<BytesElements::Iterator>);

}  // namespace sennit
