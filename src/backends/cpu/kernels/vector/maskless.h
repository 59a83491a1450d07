// What instruction sets without masked loads and stores have in common.
#pragma once

namespace ulna::cpu::ULNA_ISA {

/// Copies less than a vector in pieces of fixed size, because a call to memcpy would spill every register.
ULNA_INLINE void copy_short(void* to, const void* from, Size size) {
  Size done = 0;
  ULNA_UNROLL
  for (Size piece = vector_size / 2; piece > 0; piece /= 2) {
    if ((size & piece) == 0) continue;
    __builtin_memcpy(at(to, done), at(from, done), piece);
    done += piece;
  }
}

class Part {
 public:
  ULNA_INLINE explicit Part(Size size) : size_(size) {}

  ULNA_INLINE Size size() const { return size_; }

  template <typename T>
  ULNA_INLINE T load(const void* address) const {
    if (size_ == vector_size) return ULNA_ISA::load<T>(address);
    if constexpr (sizeof(T{}[0]) == 4) return as<T>(load_first_words(address, size_));
    char copy[vector_size] = {};
    copy_short(copy, address, size_);
    return ULNA_ISA::load<T>(copy);
  }

  ULNA_INLINE void store(void* address, auto value) const {
    if (size_ == vector_size) return ULNA_ISA::store(address, value);
    char copy[vector_size];
    ULNA_ISA::store(copy, value);
    copy_short(address, copy, size_);
  }

 private:
  Size size_;
};

ULNA_INLINE I32 widen(const void* bytes, Part part) {
  if (part.size() == lanes) return widen(bytes);
  const auto copy = part.load<Bytes>(bytes);
  return widen(&copy);
}

ULNA_INLINE void store_quarter(void* address, Bytes bytes, int quarter, Part part) {
  if (part.size() == lanes) {
    __builtin_memcpy(address, at(&bytes, Size{quarter} * lanes), lanes);
  } else {
    copy_short(address, at(&bytes, Size{quarter} * lanes), part.size() % lanes);
  }
}

}  // namespace ulna::cpu::ULNA_ISA
