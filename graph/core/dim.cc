#include "graph/core/dim.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sennit {
namespace {

constexpr auto kSymbolPrimes = [] {
  std::array<uint64_t, Dim::kMaxSymbols> primes{};
  size_t count = 0;
  for (uint64_t candidate = 2; count < primes.size(); ++candidate) {
    if (std::none_of(primes.begin(), primes.begin() + count,
                     [&](uint64_t prime) { return candidate % prime == 0; })) {
      primes[count++] = candidate;
    }
  }
  return primes;
}();

}  // namespace

Dim Dim::Symbol(size_t index) { return index < kMaxSymbols ? Dim(1, kSymbolPrimes[index]) : Dim(); }

std::optional<size_t> Dim::symbol() const {
  if (factor_ != 1 || is_number()) return std::nullopt;
  const auto* prime = std::ranges::find(kSymbolPrimes, symbols_);
  if (prime == kSymbolPrimes.end()) return std::nullopt;
  return prime - kSymbolPrimes.begin();
}

Dim operator+(Dim a, Dim b) {
  if (a == 0) return b;
  if (b == 0) return a;
  int64_t sum = 0;
  if (a.is_unknown() || a.symbols_ != b.symbols_ ||
      __builtin_add_overflow(a.factor_, b.factor_, &sum)) {
    return {};
  }
  return {sum, a.symbols_};
}

Dim operator-(Dim a, Dim b) { return a + (b * -1); }

Dim operator*(Dim a, Dim b) {
  if (a == 0 || b == 0) return 0;
  int64_t factor = 0;
  uint64_t symbols = 0;
  if (a.is_unknown() || b.is_unknown() || __builtin_mul_overflow(a.factor_, b.factor_, &factor) ||
      __builtin_mul_overflow(a.symbols_, b.symbols_, &symbols)) {
    return {};
  }
  return {factor, symbols};
}

Dim operator/(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown() || b == 0) return {};
  if (a.factor_ == std::numeric_limits<int64_t>::min() && b.factor_ == -1) return {};
  const int64_t quotient = a.factor_ / b.factor_;
  const bool exact = a.factor_ % b.factor_ == 0;
  if (a.is_number() && b.is_number()) {
    return !exact && (a.factor_ < 0) != (b.factor_ < 0) ? quotient - 1 : quotient;
  }
  if (!exact || a.symbols_ % b.symbols_ != 0) return {};
  return {quotient, a.symbols_ / b.symbols_};
}

std::string ToString(Dim dim, std::span<const std::string> symbol_names) {
  if (dim.is_unknown()) return "?";
  std::vector<std::string> terms;
  if (dim.factor_ != 1 || dim.is_number()) terms.push_back(absl::StrCat(dim.factor_));
  for (size_t i = 0; dim.symbols_ > 1; ++i) {
    for (; dim.symbols_ % kSymbolPrimes[i] == 0; dim.symbols_ /= kSymbolPrimes[i]) {
      terms.push_back(i < symbol_names.size() ? symbol_names[i] : absl::StrCat("s", i));
    }
  }
  return absl::StrJoin(terms, "*");
}

Dim Merge(Dim a, Dim b) { return a.is_unknown() || b.is_number() ? b : a; }

Dim Product(std::span<const Dim> dims) {
  Dim product = 1;
  for (const Dim dim : dims) product = product * dim;
  return product;
}

Dims ToDims(std::span<const int64_t> shape) { return {shape.begin(), shape.end()}; }

std::optional<Shape> ToShape(std::span<const Dim> dims) {
  Shape shape;
  for (const Dim dim : dims) {
    if (!dim.is_number()) return std::nullopt;
    shape.push_back(dim.number());
  }
  return shape;
}

std::string ToString(const Dims& dims, std::span<const std::string> symbol_names) {
  const auto append = [&](std::string* text, Dim dim) { *text += ToString(dim, symbol_names); };
  return "[" + absl::StrJoin(dims, ",", append) + "]";
}

}  // namespace sennit
