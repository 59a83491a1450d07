#pragma once

#include "armnn/Tensor.hpp"
#include "armnn/utility/Assert.hpp"

namespace armnnUtils {

/// The axes of a layout.
class DataLayoutIndexed {
 public:
  DataLayoutIndexed(armnn::DataLayout layout) : layout_(layout) {}

  armnn::DataLayout GetDataLayout() const { return layout_; }
  unsigned GetChannelsIndex() const { return axis_of('C'); }
  unsigned GetDepthIndex() const { return axis_of('D'); }
  unsigned GetHeightIndex() const { return axis_of('H'); }
  unsigned GetWidthIndex() const { return axis_of('W'); }

  unsigned GetIndex(const armnn::TensorShape& shape, unsigned batch, unsigned channel, unsigned row,
                    unsigned column) const {
    if (layout_ == armnn::DataLayout::NHWC)
      return ((batch * shape[1] + row) * shape[2] + column) * shape[3] + channel;
    return ((batch * shape[1] + channel) * shape[2] + row) * shape[3] + column;
  }

  friend bool operator==(const DataLayoutIndexed& a, const DataLayoutIndexed& b) {
    return a.layout_ == b.layout_;
  }

 private:
  /// A layout's name spells its axes.
  unsigned axis_of(char letter) const {
    const std::size_t axis = std::string_view(armnn::GetDataLayoutName(layout_)).find(letter);
    return axis == std::string_view::npos ? 0 : static_cast<unsigned>(axis);
  }

  armnn::DataLayout layout_;
};

}  // namespace armnnUtils
