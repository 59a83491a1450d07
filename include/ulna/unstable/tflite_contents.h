// The tables of a TFLite file as they stand, in which tensors go by their indices. Not a stable interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace ulna::tflite {
class File;
}

namespace ulna::unstable {

/// A view of a model's bytes, which must outlive it. An index that is out of range is an error.
class TfliteContents {
 public:
  using Numbers = std::vector<std::int64_t>;

  /// One level of a sparse tensor's tree.
  struct Level {
    bool is_sparse = false;
    std::int64_t dense_size = 0;
    Numbers segments;
    Numbers indices;
  };

  struct Tensor {
    std::string name;
    /// The format's own name, such as FLOAT32.
    std::string type;
    Numbers shape;
    /// Empty if the file gives none.
    Numbers shape_signature;
    std::vector<float> scales;
    Numbers zero_points;
    std::int64_t quantized_dimension = 0;
    std::int64_t block_size = 0;
    bool is_variable = false;
    /// The stored elements of a constant.
    std::span<const std::byte> bytes;
    /// These three are empty unless the tensor is sparse.
    Numbers traversal_order;
    Numbers block_map;
    std::vector<Level> levels;
  };

  struct Operator {
    std::string name;
    Numbers inputs;
    Numbers outputs;
  };

  struct Subgraph {
    std::int64_t tensors = 0;
    std::int64_t operators = 0;
    Numbers inputs;
    Numbers outputs;
    /// What it uses, with the subgraphs that it calls: tensors that are marked as variables, and resources.
    bool has_variable_tensors = false;
    bool has_resource_variables = false;
    bool changes_variables = false;
  };

  struct Signature {
    std::string key;
    std::int64_t subgraph = 0;
    std::map<std::string, std::int64_t> inputs;
    std::map<std::string, std::int64_t> outputs;
  };

  /// Throws unless the bytes are a sound TFLite file.
  explicit TfliteContents(std::span<const std::byte> model);

  std::int64_t subgraph_count() const;
  Subgraph subgraph(std::int64_t index) const;
  Tensor tensor(std::int64_t subgraph, std::int64_t index) const;
  Operator operation(std::int64_t subgraph, std::int64_t index) const;
  std::vector<Signature> signatures() const;

 private:
  std::shared_ptr<const tflite::File> file_;
};

}  // namespace ulna::unstable
