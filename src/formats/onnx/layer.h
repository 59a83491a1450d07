// The layers that quantized and fused operators share with the plain ones. Each reads the node's attributes,
// and takes and gives tensors in ONNX's layout.
#pragma once

#include "formats/onnx/node.h"
#include "ops/window.h"

namespace ulna::onnx {

ops::Window window_of(Node& node);
Ref convolution(Node& node, Ref x, Ref filter, Ref bias, const std::optional<ops::Encoding>& result = {});
Ref general_product(Node& node, Ref a, Ref b, Ref c);
Ref average_pool(Node& node, Ref x);
Ref global_average_pool(Ref x);

}  // namespace ulna::onnx
