// Symbolic dimensions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "graph/core/tensor.h"

namespace sennit {

// A number, a number times a product of symbols (`12*batch*length`), or unknown. Products let a
// symbol come back out of a reshape that merged it with another axis. Arithmetic never fails: a
// result that has no such form, overflows or divides by zero is unknown.
class Dim {
 public:
  static constexpr size_t kMaxSymbols = 64;

  constexpr Dim() = default;                                       // Unknown.
  constexpr Dim(int64_t number) : factor_(number), symbols_(1) {}  // NOLINT(*-explicit-*)
  // The symbol `Graph::symbols[index]`; unknown from `kMaxSymbols` up.
  static Dim Symbol(size_t index);

  bool is_unknown() const { return symbols_ == 0; }
  bool is_number() const { return symbols_ == 1; }
  // Only if `is_number()`.
  int64_t number() const { return factor_; }
  // The index of a bare symbol.
  std::optional<size_t> symbol() const;

  // Provably equal. An unknown equals nothing, so `!(a == b)` does not mean that they differ.
  friend bool operator==(Dim a, Dim b) {
    return !a.is_unknown() && a.factor_ == b.factor_ && a.symbols_ == b.symbols_;
  }
  friend Dim operator+(Dim a, Dim b);
  friend Dim operator-(Dim a, Dim b);
  friend Dim operator*(Dim a, Dim b);
  // Numbers divide rounding down; symbolic dimensions only exactly.
  friend Dim operator/(Dim a, Dim b);
  friend std::string ToString(Dim dim, std::span<const std::string> symbol_names);

 private:
  constexpr Dim(int64_t factor, uint64_t symbols)
      : factor_(factor), symbols_(factor == 0 ? 1 : symbols) {}

  int64_t factor_ = 0;
  // Symbol i is the i-th prime and this is their product: 1 for none, 0 for unknown.
  uint64_t symbols_ = 0;
};

using Dims = absl::InlinedVector<Dim, 6>;

// Provably different: two unequal numbers. Shape rules refuse only what conflicts; the rest is
// checked when the rule runs again with numbers.
inline bool Conflict(Dim a, Dim b) { return a.is_number() && b.is_number() && a != b; }
// The more informative of two dimensions that must be equal.
Dim Merge(Dim a, Dim b);
Dim Product(std::span<const Dim> dims);

Dims ToDims(std::span<const int64_t> shape);
// Empty unless every dimension is a number.
std::optional<Shape> ToShape(std::span<const Dim> dims);
// "[batch,3,?]". Symbols without a name print as s0, s1 and so on.
std::string ToString(const Dims& dims, std::span<const std::string> symbol_names = {});

}  // namespace sennit
