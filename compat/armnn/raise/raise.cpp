// From a Graph to Arm NN's layers, one for each node that `simplify` leaves.
#include "raise.h"

#include <cmath>
#include <numeric>

#include "formats/armnn/file.h"
#include "formats/armnn/functions.h"
#include "formats/convert.h"
#include "graph/internals.h"
#include "ops/conv_transpose.h"
#include "ops/convert.h"
#include "ops/detection.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/reshape.h"
#include "ops/view.h"
#include "passes/passes.h"
#include "simplify.h"
#include "to_armnn.h"

namespace ulna::arm {
namespace {

void require_form(bool exists) { require_supported(exists, "Arm NN has no layer for it"); }

template <typename T>
T existing(const std::optional<T>& form) {
  require_form(form.has_value());
  return *form;
}

std::vector<unsigned> counts(const auto& numbers) { return {numbers.begin(), numbers.end()}; }

/// Arm NN's layers take and give a scalar as a list of one.
TensorInfo listed_info(const TensorType& type) {
  return info_of({type.dtype, type.shape == Shape() ? Shape{1} : type.shape, type.quantization});
}

Tensor converted(const Tensor& tensor, DType dtype) {
  return tensor.dtype() == dtype ? tensor : make_tensor({dtype, tensor.shape()}, read_real(tensor));
}

template <typename Descriptor>
Descriptor windowed(const ops::Slides& slides) {
  constexpr bool has_depth = requires(Descriptor d) { d.m_StrideZ; };
  ops::Window window;
  for (const ops::Slide& slide : std::span(slides).last(has_depth ? 3 : 2)) {
    require_form(slide.dilation == 1 || requires(Descriptor d) { d.m_DilationX; });
    window.strides.push_back(slide.stride);
    window.dilations.push_back(slide.dilation);
    window.before.push_back(slide.before);
    window.after.push_back(slide.after);
  }
  Descriptor d;
  d.m_DataLayout = has_depth ? DataLayout::NDHWC : DataLayout::NHWC;
  for_each_window_field(d, [&](Ints ops::Window::* list, unsigned& field) {
    field = (window.*list).front();
    (window.*list).erase((window.*list).begin());
  });
  return d;
}

class Raiser {
 public:
  explicit Raiser(const ir::Graph& graph) : graph_(graph), sources_(graph.values().size()) {}

  Network raise() && {
    for (const ir::ValueId input : graph_.inputs()) {
      Layer& layer = network_.emplace_back(LayerType::Input, NullDescriptor(), graph_.value(input).name);
      layer.binding = static_cast<LayerBindingId>(network_.size() - 1);
      in_place(text("input '{}'", layer.name), [&] { layer.outputs[0] = info_of(graph_.type(input)); });
      sources_[input] = {network_.size() - 1, 0};
    }
    for (const ir::Node& node : graph_.nodes()) {
      node_ = &node;
      in_place(node.label(), [&] { raise_node(); });
    }
    LayerBindingId binding = 0;
    for (const auto& [name, value] : graph_.outputs()) {
      in_place(text("output '{}'", name), [&] {
        Source from = source(value);
        if (const TensorType& type = graph_.type(value); type.shape == Shape())
          from = append(LayerType::Reshape, ReshapeDescriptor(TensorShape(Dimensionality::Scalar)), from,
                        info_of(type));
        Layer& layer = network_.emplace_back(LayerType::Output, NullDescriptor(), name);
        layer.inputs[0].source = from;
        layer.binding = binding++;
      });
    }
    return std::move(network_);
  }

 private:
  static void in_place(const std::string& place, FunctionRef<void()> work) {
    try {
      work();
    } catch (const Error& error) {
      throw in_context(place, error);
    }
  }

  template <typename... Ops>
  void raise_as_one_of() {
    const auto attempt = [&](const auto* op) {
      if (op != nullptr) raise(*op);
      return op != nullptr;
    };
    require_supported((attempt(node_->op.as<Ops>()) || ...), "Arm NN has no layer for {}", node_->op.name());
  }

  void raise_node() {
    for (const ir::ValueId output : node_->outputs)
      require_supported(graph_.type(output).shape.is_static(),
                        "its shape depends on data, and Arm NN's are fixed");
    using namespace ops;
    raise_as_one_of<ArgExtreme, Binary, Broadcast, Cast, Clamp, Compare, Concat, Conv, ConvTranspose,
                    DetectionPostProcess, Gather, GatherND, LocalResponseNorm, MatMul, Pad, Pool, Recode,
                    Reduce, Reinterpret, Reshape, Resize, ScatterND, Slice, Softmax, Transpose, Unary>();
  }

  // ---- The node at hand

  bool has(std::size_t operand) const {
    return operand < node_->inputs.size() && node_->inputs[operand] != ir::none;
  }
  const TensorType& type(std::size_t operand = 0) const { return graph_.type(node_->inputs[operand]); }
  const TensorType& result() const { return graph_.type(node_->outputs[0]); }
  const Tensor& constant(std::size_t operand) const {
    const Tensor& tensor = graph_.value(node_->inputs[operand]).constant;
    require_supported(static_cast<bool>(tensor), "Arm NN needs its operand {} to be constant", operand);
    return tensor;
  }

  Source hold(const Tensor& tensor, const std::string& name = {}) {
    return add_constant(network_, {listed_info(tensor.type()), {tensor.bytes(), tensor.owner()}}, name);
  }
  Source source(ir::ValueId value) {
    if (!sources_[value]) sources_[value] = hold(graph_.value(value).constant, graph_.value(value).name);
    return *sources_[value];
  }
  Source operand(std::size_t index) { return source(node_->inputs[index]); }

  /// A layer that is no node's own.
  Source append(LayerType kind, const BaseDescriptor& descriptor, Source input, const TensorInfo& info) {
    Layer& layer = network_.emplace_back(kind, descriptor, "");
    layer.inputs[0].source = input;
    layer.outputs[0] = info;
    return {network_.size() - 1, 0};
  }

  /// The node's layer. Slots beyond `inputs` take the node's operands.
  Layer& add(LayerType kind, const BaseDescriptor& descriptor = NullDescriptor(),
             std::vector<Source> inputs = {}) {
    Layer layer(kind, descriptor, node_->origins ? node_->origins->front().name : "");
    while (inputs.size() < layer.inputs.size()) inputs.push_back(operand(inputs.size()));
    for (std::size_t i = 0; i < layer.inputs.size(); ++i) layer.inputs[i].source = inputs[i];
    for (std::size_t i = 0; i < layer.outputs.size(); ++i) {
      layer.outputs[i] = listed_info(graph_.type(node_->outputs[i]));
      sources_[node_->outputs[i]] = {network_.size(), i};
    }
    return network_.emplace_back(std::move(layer));
  }

  // ---- Products. Arm NN's weights are of the type of x, so narrower ones get a Dequantize.

  Source weights() {
    const TensorType& stored = type(1);
    require_form(type().quantization ? static_cast<bool>(result().quantization) : is_float(type().dtype));
    if (type().quantization || stored.dtype == type().dtype) return operand(1);
    const Quantization& quantization = stored.quantization;
    const bool stays_narrow =
        stored.dtype == DType::f16 || (is_byte(stored.dtype) && quantization.block_size() == 0 &&
                                       (quantization.is_per_tensor() ||
                                        std::ranges::all_of(quantization.zero_points(), std::logical_not())));
    if (!stays_narrow) return hold(converted(constant(1), type().dtype));
    return append(LayerType::Dequantize, NullDescriptor(), operand(1), info_of({type().dtype, stored.shape}));
  }

  Constant bias() const {
    const Shape list{type(2).shape.elements()};
    if (!type().quantization)
      return constant_of(converted(constant(2), type().dtype).view_as({type().dtype, list}));
    const Ints steps = read<std::int64_t>(constant(2));
    require_supported(std::ranges::all_of(steps, std::in_range<std::int32_t, std::int64_t>),
                      "its bias needs 64 bits");
    Constant held = constant_of(make_tensor({DType::i32, list}, steps));
    std::vector<float> scales;
    for (const float scale : type(1).quantization.scales())
      scales.push_back(scale * type().quantization.scale());
    held.info.SetQuantizationScales(scales);
    if (scales.size() > 1) held.info.SetQuantizationDim(0);
    return held;
  }

  template <typename Descriptor>
  void add_product(LayerType kind, Descriptor d) {
    d.m_BiasEnabled = has(2);
    std::vector<Source> inputs{operand(0), weights()};
    if (has(2))
      inputs.push_back(graph_.value(node_->inputs[2]).constant ? add_constant(network_, bias()) : operand(2));
    add(kind, d, inputs);
  }

  void raise(const ops::Conv& conv) {
    const ops::Slides slides =
        conv.window.slides(type().shape, ops::Filter(conv.layout, type(1).shape).window);
    if (type().shape.rank() == 5) {
      add_product(LayerType::Convolution3d, windowed<Convolution3dDescriptor>(slides));
    } else if (conv.groups > 1) {
      add_product(LayerType::DepthwiseConvolution2d, windowed<DepthwiseConvolution2dDescriptor>(slides));
    } else {
      add_product(LayerType::Convolution2d, windowed<Convolution2dDescriptor>(slides));
    }
  }

  void raise(const ops::ConvTranspose& conv) {
    require_form(type().shape.rank() == 4 && conv.groups == 1);
    const Shape taps = ops::Filter(conv.layout, type(1).shape).window;
    auto d = windowed<TransposeConvolution2dDescriptor>(
        conv.slides(type().shape, taps, has(3) ? constant(3) : Tensor()));
    d.m_BiasEnabled = has(2);
    const Tensor filter = type().quantization ? constant(1) : converted(constant(1), type().dtype);
    add(LayerType::TransposeConvolution2d, d).held = {constant_of(filter),
                                                      has(2) ? std::optional(bias()) : std::nullopt};
  }

  void raise(const ops::MatMul& product) {
    if (type(1).shape.rank() > 2) {
      require_form(!has(2));
      add(LayerType::BatchMatMul, BatchMatMulDescriptor(false, product.transpose_b), {operand(0), weights()});
      return;
    }
    FullyConnectedDescriptor d;
    d.m_TransposeWeightMatrix = product.transpose_b;
    d.m_ConstantWeights = static_cast<bool>(graph_.value(node_->inputs[1]).constant);
    add_product(LayerType::FullyConnected, d);
  }

  // ---- Arithmetic

  /// Plain narrow integers wrap, and Arm NN's saturate.
  void require_no_wrapping() const {
    require_form(result().quantization || !is_integer(result().dtype) || bits_of(result().dtype) >= 32);
  }

  void raise(const ops::Unary& unary) {
    const bool inverts = unary.function == ops::UnaryFunction::invert;
    require_form(!inverts || type().dtype == DType::boolean);
    require_no_wrapping();
    if (unary.function == ops::UnaryFunction::floor) {
      add(LayerType::Floor);
    } else if (const auto operation = unary_operations().raised(unary.function)) {
      add(LayerType::ElementwiseUnary, ElementwiseUnaryDescriptor(*operation));
    } else {
      const ActivationFunction function = existing(activations().raised(unary.function));
      add(LayerType::Activation, function == ActivationFunction::TanH
                                     ? ActivationDescriptor(function, 1, 1)
                                     : ActivationDescriptor(function, unary.alpha));
    }
  }

  void raise(const ops::Clamp& clamp) {
    const auto [low, high] = clamp.bounds;
    const auto fits = [&](double bound) {
      return std::isinf(bound) || std::abs(bound) <= std::numeric_limits<float>::max();
    };
    const auto is_exact = [&](double bound) {
      return !is_integer(type().dtype) || type().quantization || static_cast<float>(bound) == bound;
    };
    require_form(fits(low) && fits(high) && is_exact(low) && is_exact(high));
    add(LayerType::Activation, clamp.bounds == ops::Bounds{.low = 0}
                                   ? ActivationDescriptor(ActivationFunction::ReLu)
                                   : ActivationDescriptor(ActivationFunction::BoundedReLu, high, low));
  }

  void raise(const ops::Binary& binary) {
    require_no_wrapping();
    if (binary.function == ops::BinaryFunction::prelu) {
      add(LayerType::Prelu);
    } else if (type().dtype == DType::boolean) {
      add(LayerType::LogicalBinary,
          LogicalBinaryDescriptor(existing(logical_operations().raised(binary.function))));
    } else {
      add(LayerType::ElementwiseBinary,
          ElementwiseBinaryDescriptor(existing(binary_operations().raised(binary.function))));
    }
  }

  void raise(const ops::Compare& compare) {
    add(LayerType::Comparison, ComparisonDescriptor(existing(comparisons().raised(compare.relation))));
  }

  void raise(const ops::Cast&) { add(LayerType::Cast); }

  void raise(const ops::Recode& recode) {
    add(recode.to.quantization ? LayerType::Quantize
        : type().quantization  ? LayerType::Dequantize
                               : LayerType::Cast);
  }

  void raise(const ops::Reduce& reduce) {
    require_no_wrapping();
    ReduceDescriptor d;
    d.m_KeepDims = reduce.keep_dims;
    d.m_ReduceOperation = existing(reductions().raised(reduce.function));
    for (const std::int64_t axis : read<std::int64_t>(has(1) ? constant(1) : Tensor()))
      d.m_vAxis.push_back(resolve_axis(axis, type().shape.rank()));
    require_form(!has(1) || !d.m_vAxis.empty());
    if (reduce.function == ops::ReduceFunction::mean) {
      add(LayerType::Mean, MeanDescriptor(d.m_vAxis, d.m_KeepDims));
    } else {
      add(LayerType::Reduce, d);
    }
  }

  void raise(const ops::ArgExtreme& extreme) {
    require_form(!extreme.last_of_ties);
    ArgMinMaxDescriptor d;
    d.m_Function = extreme.greatest ? ArgMinMaxFunction::Max : ArgMinMaxFunction::Min;
    d.m_Axis = static_cast<int>(extreme.axis);
    add(LayerType::ArgMinMax, d);
  }

  void raise(const ops::Softmax& softmax) {
    SoftmaxDescriptor d;
    d.m_Beta = softmax.beta;
    d.m_Axis = static_cast<int>(softmax.axis);
    add(softmax.logarithm ? LayerType::LogSoftmax : LayerType::Softmax, d);
  }

  void raise(const ops::LocalResponseNorm& norm) {
    require_form(norm.before == norm.after);
    NormalizationDescriptor d;
    d.m_NormSize = 2 * norm.before + 1;
    d.m_Alpha = norm.alpha;
    d.m_Beta = norm.beta;
    d.m_K = norm.bias;
    d.m_DataLayout = DataLayout::NHWC;
    add(LayerType::Normalization, d);
  }

  template <typename Descriptor>
  void add_pool(LayerType kind, const ops::Pool& pool) {
    auto d = windowed<Descriptor>(pool.window.slides(type().shape, Shape(pool.size)));
    d.m_PoolType =
        pool.function == ops::PoolFunction::max ? PoolingAlgorithm::Max : PoolingAlgorithm::Average;
    d.m_PoolWidth = pool.size.end()[-1];
    d.m_PoolHeight = pool.size.end()[-2];
    if constexpr (requires { d.m_PoolDepth; }) d.m_PoolDepth = pool.size[0];
    if (pool.count_padding) d.m_PaddingMethod = PaddingMethod::IgnoreValue;
    if (pool.window.round_up && pool.window.padding == ops::Padding::given)
      d.m_OutputShapeRounding = OutputShapeRounding::Ceiling;
    add(kind, d);
  }

  void raise(const ops::Pool& pool) {
    require_form(pool.function != ops::PoolFunction::sum);
    if (pool.size.size() == 3) return add_pool<Pooling3dDescriptor>(LayerType::Pooling3d, pool);
    add_pool<Pooling2dDescriptor>(LayerType::Pooling2d, pool);
  }

  /// Takes the first of Arm NN's six modes that samples as the node does, whatever it is called there.
  void raise(const ops::Resize& resize) {
    require_form(type().shape.rank() == 4 && resize.coordinates != ops::Coordinates::tf_crop_and_resize);
    const std::vector<ops::Resampling> wanted = resize.resamplings(type(), graph_.constants_of(*node_));
    const int height = wanted[3].is_identity ? 1 : 2;
    ResizeDescriptor d;
    d.m_DataLayout = height == 1 ? DataLayout::NHWC : DataLayout::NCHW;
    d.m_TargetHeight = result().shape[height];
    d.m_TargetWidth = result().shape[height + 1];
    const std::array<Tensor, 2> operands{Tensor(), Tensor({2}, Ints{d.m_TargetHeight, d.m_TargetWidth})};
    for (int mode = 0; mode < 6; ++mode) {
      d.m_Method = mode < 3 ? ResizeMethod::Bilinear : ResizeMethod::NearestNeighbor;
      d.m_AlignCorners = mode % 3 == 1;
      d.m_HalfPixelCenters = mode % 3 == 2;
      ops::Resize candidate = resize_of(d);
      std::iota(candidate.axes.begin(), candidate.axes.end(), height);
      if (!std::ranges::equal(wanted, candidate.resamplings(type(), operands), &ops::Resampling::is_like))
        continue;
      add(LayerType::Resize, d);
      return;
    }
    require_form(false);
  }

  void raise(const ops::DetectionPostProcess& process) {
    DetectionPostProcessDescriptor d;
    d.m_NumClasses = process.classes;
    d.m_MaxDetections = process.most_detections;
    d.m_UseRegularNms = process.per_class;
    d.m_DetectionsPerClass = process.most_per_class;
    d.m_MaxClassesPerDetection = process.classes_per_detection;
    d.m_NmsScoreThreshold = process.least_score;
    d.m_NmsIouThreshold = process.most_overlap;
    const std::vector<double>& scales = process.scales;
    std::tie(d.m_ScaleY, d.m_ScaleX, d.m_ScaleH, d.m_ScaleW) =
        std::tie(scales[0], scales[1], scales[2], scales[3]);
    add(LayerType::DetectionPostProcess, d).held = {constant_of(constant(2))};
  }

  // ---- Movement

  void raise(const ops::Reshape&) {
    add(LayerType::Reshape, ReshapeDescriptor(listed_info(result()).GetShape()));
  }

  void raise(const ops::Reinterpret&) {
    require_form(type().dtype == result().dtype);
    raise(ops::Reshape{});
  }

  void raise(const ops::Transpose& transpose) {
    const std::vector<unsigned> order = counts(transpose.permutation);
    add(LayerType::Transpose, TransposeDescriptor(PermutationVector(order.data(), order.size())));
  }

  void raise(const ops::Broadcast&) {
    const Shape& to = result().shape;
    Ints from(to.rank() - type().shape.rank(), 1);
    from.insert(from.end(), type().shape.begin(), type().shape.end());
    TileDescriptor d;
    for (int axis = 0; axis < to.rank(); ++axis) d.m_Multiples.push_back(from[axis] == 1 ? to[axis] : 1);
    const TensorInfo info = listed_info({type().dtype, Shape(from), type().quantization});
    add(LayerType::Tile, d,
        {append(LayerType::Reshape, ReshapeDescriptor(info.GetShape()), operand(0), info)});
  }

  void raise(const ops::Slice& slice) {
    const Shape& from = type().shape;
    const Shape& to = result().shape;
    const PerAxis strides = strides_of(from);
    const ops::View view = slice.view({.strides = strides}, from, to, graph_.constants_of(*node_));
    StridedSliceDescriptor d;
    for (int axis = 0; axis < from.rank(); ++axis) {
      const auto begin = static_cast<int>(view.offset / strides[axis] % from[axis]);
      const auto step = static_cast<int>(to[axis] == 1 ? 1 : view.strides[axis] / strides[axis]);
      d.m_Begin.push_back(begin);
      d.m_Stride.push_back(step);
      d.m_End.push_back(begin + (to[axis] - 1) * step + (step < 0 ? -1 : 1));
      if (d.m_End.back() < 0) d.m_EndMask |= 1 << axis;
    }
    if (std::ranges::count(d.m_Stride, 1) == from.rank()) {
      add(LayerType::Slice, SliceDescriptor(counts(d.m_Begin), counts(to)));
    } else {
      add(LayerType::StridedSlice, d);
    }
  }

  void raise(const ops::Concat& concat) {
    std::vector<TensorShape> shapes;
    shapes.reserve(node_->inputs.size());
    for (const ir::ValueId input : node_->inputs) shapes.push_back(tensor_shape_of(graph_.type(input).shape));
    add(LayerType::Concat, CreateDescriptorForConcatenation(shapes.begin(), shapes.end(),
                                                            resolve_axis(concat.axis, type().shape.rank())));
  }

  void raise(const ops::Pad& pad) {
    const auto [before, after] = ops::Pad::amounts(type().shape.rank(), graph_.constants_of(*node_));
    const double value = read<double>(ops::Pad::fill_value(type(), has(2) ? constant(2) : Tensor()))[0];
    require_form(std::ranges::min(before) >= 0 && std::ranges::min(after) >= 0 &&
                 (is_float(type().dtype) || static_cast<float>(value) == value));
    PadDescriptor d({}, static_cast<float>(value), existing(padding_modes().raised(pad.mode)));
    for (int axis = 0; axis < type().shape.rank(); ++axis)
      d.m_PadList.emplace_back(before[axis], after[axis]);
    add(LayerType::Pad, d);
  }

  void raise(const ops::Gather& gather) {
    require_form(gather.batch_axes == 0);
    add(LayerType::Gather, GatherDescriptor(static_cast<int>(gather.axis)));
  }

  void raise(const ops::GatherND& gather) {
    require_form(gather.batch_axes == 0);
    add(LayerType::GatherNd);
  }

  void raise(const ops::ScatterND& scatter) {
    require_form(scatter.update == ops::Update::replace);
    add(LayerType::ScatterNd, ScatterNdDescriptor());
  }

  const ir::Graph& graph_;
  const ir::Node* node_ = nullptr;
  Network network_;
  std::vector<std::optional<Source>> sources_;
};

ir::Graph specialised(const ir::Graph& graph) {
  ir::Types types;
  for (const ir::ValueId input : graph.inputs()) types.push_back(graph.type(input));
  return passes::specialise(passes::optimize(graph), types, {});
}

void require_no_state(const ir::Graph& graph) {
  const auto state = std::span(graph.inputs()).last(graph.state.size());
  for (const ir::Node& node : graph.nodes()) {
    require_supported(std::ranges::find_first_of(node.inputs, state) == node.inputs.end(),
                      "{} reads state that is kept between runs, and Arm NN keeps none", node.label());
  }
  require_supported(state.empty(), "the model keeps state between runs, and Arm NN keeps none");
}

/// `graph` is specialised.
Network raise(const ir::Graph& graph) {
  require_no_state(graph);
  const ir::Graph simple = simplify(graph);
  Network network = Raiser(simple).raise();
  lower(network);  // Every slot declares its type, so this checks each layer against its node.
  return network;
}

}  // namespace

std::string to_armnn(const Graph& graph, const std::map<std::string, Shape>& shapes) {
  return formats::convert(graph, shapes,
                          [](const ir::Graph& settled) { return write_network(raise(settled)); });
}

Network as_one_layer(const Graph& model, const std::vector<Port>& inputs) {
  const std::vector<Port> outputs = model.outputs();
  Layer layer(LayerType::PreCompiled, PreCompiledDescriptor(inputs.size(), outputs.size()), "");
  layer.graph = std::make_shared<const ir::Graph>(Internals::graph(model));
  std::vector<TensorInfo> infos;
  infos.reserve(inputs.size());
  for (const Port& input : inputs) infos.push_back(info_of(input.type));
  Network network = network_around(std::move(layer), infos);
  for (std::size_t i = 0; i < inputs.size(); ++i) network[1 + i].name = inputs[i].name;

  // Inference alone settles most models, and costs far less than the passes.
  ir::Graph graph = lower(network);
  const auto is_open = [](const Port& port) { return !port.type.shape.is_static(); };
  if (std::ranges::any_of(visible_outputs(graph), is_open)) graph = specialised(graph);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const TensorType& type = graph.type(graph.outputs()[i].value);
    require_supported(type.shape.is_static(),
                      "the shape of output '{}' depends on data, and Arm NN's are fixed", outputs[i].name);
    network[0].outputs[i] = info_of(type);
    network[1 + inputs.size() + i].name = outputs[i].name;
  }
  return network;
}

Network spelled_out(Network network) {
  const ir::Graph graph = lower(network);
  require_no_state(graph);
  Network spelled = raise(specialised(graph));
  // The graph does not tell QSymmS8 from QAsymmS8, and a program may have bound its tensors already.
  for (const LayerType side : {LayerType::Input, LayerType::Output}) {
    auto port = spelled.begin();
    for (const Layer& layer : network) {
      if (layer.type != side) continue;
      port = std::ranges::find(port, spelled.end(), side, &Layer::type);
      const bool is_input = side == LayerType::Input;
      const Source source =
          is_input ? Source{static_cast<std::size_t>(port - spelled.begin()), 0} : *port->inputs[0].source;
      const TensorInfo& info = is_input ? *layer.outputs[0] : *info_at(network, layer.inputs[0]);
      spelled[source.layer].outputs[source.slot]->SetDataType(info.GetDataType());
      ++port;
    }
  }
  return spelled;
}

}  // namespace ulna::arm
