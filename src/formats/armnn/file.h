// Networks to and from the bytes of a .armnn file, and the facts of its layout that both ways need. There is
// no schema: a descriptor's table is its list of fields, and the few other tables are the slot numbers here.
#pragma once

#include "formats/armnn/network.h"

namespace ulna::arm {

/// Constants view `file`.
Network read_network(SharedBytes file);
std::string write_network(const Network& network);

namespace slot {
// clang-format off
namespace root { enum { layers, input_ids, output_ids, versions }; }
namespace versions { enum { binding_ids, weights_layout, constants_as_inputs }; }
namespace any_layer { enum { tag, layer }; }
namespace layer { enum { base, descriptor }; }
namespace bindable { enum { base, binding }; }
namespace base { enum { index, name, type, inputs, outputs }; }
namespace input { enum { index, connection, is_overridden, info }; }
namespace output { enum { index, info }; }
namespace info { enum { sizes, type, scale, offset, scales, axis, dimensionality, specified }; }
namespace constant { enum { info, tag, data }; }
namespace origins { enum { axis, views, rank, origins }; }
namespace views { enum { origins, sizes, has_axis, axis }; }
// clang-format on
}  // namespace slot

struct Connection {
  std::uint32_t layer;
  std::uint32_t slot;
};

/// By their numbers in a file, of which 2 and 5 are no longer written.
inline constexpr std::array file_data_types{DataType::Float16,  DataType::Float32,  DataType::QAsymmU8,
                                            DataType::Signed32, DataType::Boolean,  DataType::QSymmS16,
                                            DataType::QAsymmU8, DataType::QSymmS16, DataType::QAsymmS8,
                                            DataType::QSymmS8,  DataType::Signed64};

/// A constant's elements are a list of integers of their own width.
inline std::uint8_t data_tag(DataType type) { return 1 + std::countr_zero(GetDataTypeSize(type)); }

/// How many of a descriptor's `fields` its table has.
inline std::size_t stored_fields(LayerType type, std::size_t fields) {
  switch (type) {
    case LayerType::ArgMinMax: return 2;
    case LayerType::Lstm: return 7;
    case LayerType::TransposeConvolution2d:
    case LayerType::UnidirectionalSequenceLstm: return 8;
    default: return fields;
  }
}

/// For each slot of the table in which an LSTM has its tensors, the position in `Layer::held`. Other layers
/// have theirs in their own table, in order.
inline std::vector<std::size_t> lstm_positions(LayerType type) {
  switch (type) {
    case LayerType::Lstm:
    case LayerType::UnidirectionalSequenceLstm:
      return {1, 2, 3, 5, 6, 7, 12, 13, 14, 0, 4, 8, 11, 15, 16, 9, 10, 17, 18, 19, 20};
    case LayerType::QLstm: return {1, 2, 3, 5, 6, 7, 12, 13, 14, 0, 4, 11, 15, 16, 8, 9, 10, 17, 18, 19, 20};
    case LayerType::QuantizedLstm: return {0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 13, 14};
    default: return {};
  }
}

/// The slot of a layer's table at which its tensors start.
inline int first_held_slot(const Layer& layer) { return layer.descriptor->IsNull() ? 1 : 2; }

}  // namespace ulna::arm
