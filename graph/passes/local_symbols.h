// Symbols for the extents that shape rules cannot express.
#pragma once

#include <map>
#include <vector>

#include "graph/core/graph.h"

namespace sennit {

// Two unknown extents are never provably equal, not even a tensor's and that of its own ReLU. So
// during a sweep each gets a symbol, which later nodes keep. Past `Dim::kMaxSymbols`, extents stay
// unknown.
class LocalSymbols {
 public:
  explicit LocalSymbols(Graph& graph) : graph_(graph), next_(graph.symbols.size()) {}

  // Names the unknown extents of a node whose shapes have just been inferred.
  void Name(const Node& node);
  // Makes them unknown again, everywhere: they mean nothing to another graph or sweep.
  void Forget();

 private:
  // The extent (input + growth) / stride + 1, as windows of different sizes may share it.
  struct Strided {
    Dim input;
    int64_t growth;
    int64_t stride;
    Dim output;
  };

  Dim Fresh() { return Dim::Symbol(next_++); }
  Dim Extent(const Node& node, size_t axis, size_t rank);
  Dim ConvolvedExtent(const Node& node, size_t axis);
  Dim SlicedExtent(const Node& node, size_t axis);
  Dim BroadcastExtent(const Node& node, size_t from_end);

  Graph& graph_;
  size_t next_;
  std::vector<Strided> strided_;
  // By symbol: the length that it equals, unless a table of fixed size cut it short.
  std::map<size_t, Dim> lengths_;
};

}  // namespace sennit
