#include "kernel.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ulna/error.h"

namespace ulna::delegate {
namespace {

using litert::elements;

/// `shape`, open wherever it differs from `earlier`.
Shape opened(Shape shape, const Shape& earlier) {
  for (int axis = 0; shape.rank() == earlier.rank() && axis < shape.rank(); ++axis) {
    if (shape[axis] != earlier[axis]) shape[axis] = any;
  }
  return shape;
}

void copy(const Tensor& from, const litert::Tensor& to) {
  if (from.bytes().size() != to.bytes)
    throw Error(ErrorKind::invalid_model, to_string(from.type()) + " does not fill its tensor");
  std::copy_n(from.bytes().data(), from.bytes().size(), static_cast<std::byte*>(to.data));
}

}  // namespace

Kernel::Kernel(std::shared_ptr<Offer> offer, const litert::Partition& partition, Options options,
               std::optional<armnn::Offload> offload)
    : offer_(std::move(offer)),
      options_(std::move(options)),
      offload_(std::move(offload)),
      part_(offer_->part_of({elements(partition.nodes).begin(), elements(partition.nodes).end()})) {
  part_.outputs.assign(elements(partition.outputs).begin(), elements(partition.outputs).end());
  std::erase_if(part_.outputs, [&](int index) { return tensor(index).is_variable; });
  result_count_ = part_.outputs.size();
  for (const int input : part_.inputs) {
    if (tensor(input).is_variable) part_.outputs.push_back(input);
  }
  inputs_.resize(part_.inputs.size());
}

void Kernel::resize(int index, const Shape& shape) const {
  if (!std::ranges::all_of(shape, [](std::int64_t dim) { return std::in_range<int>(dim); }))
    throw Error(ErrorKind::limit, "LiteRT cannot hold the shape " + to_string(shape));
  auto* words = static_cast<int*>(std::calloc(1 + shape.rank(), sizeof(int)));
  if (words == nullptr) throw std::bad_alloc();
  words[0] = shape.rank();
  std::ranges::copy(shape, words + 1);
  litert::Context& context = offer_->context();
  if (context.resize(&context, &tensor(index), reinterpret_cast<litert::Ints*>(words)) != litert::Status::ok)
    throw Error(ErrorKind::limit, "LiteRT cannot resize a tensor to " + to_string(shape));
}

void Kernel::compile(const std::vector<Shape>& shapes) {
  const Graph exact = offer_->load(part_, shapes);
  std::vector<Shape> wanted = shapes;
  // Vendors' backends know only fixed shapes.
  for (std::size_t i = 0; !offload_ && i < session_shapes_.size(); ++i)
    wanted[i] = opened(shapes[i], session_shapes_[i]);
  // One session serves all later sizes of those dimensions, so that a resize packs no weights again.
  if (!session_ || wanted != session_shapes_) {
    session_.reset();
    try {
      if (wanted != shapes) session_ = std::make_shared<const Session>(offer_->load(part_, wanted), options_);
    } catch (const Error&) {
      // Some operators are read only with known sizes.
      wanted = shapes;
    }
    if (!session_)
      session_ =
          offload_ ? offload_->open(exact, options_) : std::make_shared<const Session>(exact, options_);
    session_shapes_ = std::move(wanted);
  }
  output_ports_ = exact.outputs();
  knows_output_shapes_ =
      std::ranges::all_of(output_ports_, [](const Port& port) { return port.type.shape.is_static(); });
  outputs_.assign(output_ports_.size(), {});
  for (std::size_t i = result_count_; knows_output_shapes_ && i < outputs_.size(); ++i)
    outputs_[i] = Tensor(output_ports_[i].type);
  input_shapes_ = shapes;
}

void Kernel::prepare() {
  std::vector<Shape> shapes(part_.inputs.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) shapes[i] = shape_of(tensor(part_.inputs[i]).dims);
  if (!session_ || shapes != input_shapes_) compile(shapes);
  for (std::size_t i = 0; i < result_count_; ++i) {
    litert::Tensor& output = tensor(part_.outputs[i]);
    if (knows_output_shapes_) {
      resize(part_.outputs[i], output_ports_[i].type.shape);
    } else if (std::exchange(output.allocation, litert::Allocation::dynamic) != litert::Allocation::dynamic) {
      output.data = nullptr;
    }
  }
}

void Kernel::invoke() {
  if (!session_) throw Error(ErrorKind::invalid_argument, "the model is not prepared");
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const litert::Tensor& input = tensor(part_.inputs[i]);
    inputs_[i] = Tensor::borrow({session_->inputs()[i].type.dtype, shape_of(input.dims)}, input.data);
  }
  if (knows_output_shapes_) {
    for (std::size_t i = 0; i < result_count_; ++i)
      outputs_[i] = Tensor::borrow(output_ports_[i].type, tensor(part_.outputs[i]).data);
    session_->run(inputs_, outputs_);
  } else {
    outputs_ = session_->run(inputs_);
    for (std::size_t i = 0; i < result_count_; ++i) {
      resize(part_.outputs[i], outputs_[i].shape());
      copy(outputs_[i], tensor(part_.outputs[i]));
    }
  }
  for (std::size_t i = result_count_; i < outputs_.size(); ++i) copy(outputs_[i], tensor(part_.outputs[i]));
}

}  // namespace ulna::delegate
