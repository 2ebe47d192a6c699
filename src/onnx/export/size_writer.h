// Symbolic sizes as ONNX's nodes: Shape, then arithmetic on int64.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/dim.h"

namespace sprat::ir {
struct Atom;
}

namespace sprat::onnx {

class GraphWriter;

/// Computes a size when it is first asked for, and never again in that graph or its regions.
class SizeWriter {
 public:
  /// `outer` is that of the graph around a region.
  SizeWriter(GraphWriter& graph, const SizeWriter* outer) : graph_(graph), outer_(outer) {}

  /// Says that the tensor's sizes are there to be read.
  void offer_shape(const std::string& tensor, const ir::Shape& shape);
  /// The same for those of its sizes that come from data, and so may be costly to work out otherwise.
  void offer_sizes_from_data(const std::string& tensor, const ir::Shape& shape);
  /// Says that an int64 vector holds these symbols.
  void offer_list(const std::string& list, std::span<const ir::Dim> symbols);

  /// The name of an int64 vector with these elements.
  std::string list(std::span<const ir::Dim> sizes);

 private:
  struct Place {
    std::string tensor;
    int64_t index = 0;
    /// The tensor's rank, or the list's length.
    int64_t count = 0;
  };
  struct DimHash {
    size_t operator()(const ir::Dim& dim) const { return dim.hash(); }
  };
  template <class Entry>
  using ByDim = std::unordered_map<ir::Dim, Entry, DimHash>;

  /// Looks in this graph, then in those around it.
  template <class Map>
  const typename Map::mapped_type* find(Map SizeWriter::*map, const typename Map::key_type& key) const;

  // Each gives a vector of one element.
  std::string one(const ir::Dim& size);
  std::string compute(const ir::Dim& size);
  std::string compute_sum(const ir::Dim& size);
  std::string compute_atom(const ir::Atom& atom);
  std::string combine(const std::string& op_type, std::vector<std::string> inputs);

  GraphWriter& graph_;
  const SizeWriter* outer_;
  ByDim<Place> axes_;
  ByDim<Place> entries_;
  ByDim<std::string> computed_;
  std::map<std::string, std::string> shapes_;
  std::map<std::vector<std::string>, std::string> lists_;
};

}  // namespace sprat::onnx
