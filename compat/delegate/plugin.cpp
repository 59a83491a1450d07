// What LiteRT calls. No exception may leave this file.
#include <mutex>

#include "claim.h"
#include "kernel.h"
#include "settings.h"
#include "ulna/error.h"
#include "ulna/unstable/printable.h"

namespace ulna::delegate {
namespace {

using litert::Status;

struct Plugin {
  Settings settings;
  std::optional<armnn::Offload> offload;
  litert::Delegate handle = {};
  /// The subgraph whose kernels LiteRT is making. Interpreters on several threads may share a delegate.
  std::shared_ptr<Offer> offer = {};
  std::mutex mutex = {};
};

Status guarded(litert::Context* context, const auto& action) {
  try {
    action();
    return Status::ok;
  } catch (const std::exception& error) {
    context->report_error(context, "Ulna: %s", unstable::printable_lines(error.what()).c_str());
    return Status::error;
  }
}

template <void (Kernel::*step)()>
Status call_kernel(litert::Context* context, litert::Node* node) {
  if (node->kernel == nullptr) return Status::error;
  return guarded(context, [&] { (static_cast<Kernel*>(node->kernel)->*step)(); });
}

void* make_kernel(litert::Context* context, const char* buffer, std::size_t) {
  const auto& partition = *reinterpret_cast<const litert::Partition*>(buffer);
  const auto& plugin = *static_cast<const Plugin*>(partition.delegate->data);
  Kernel* kernel = nullptr;
  guarded(context,
          [&] { kernel = new Kernel(plugin.offer, partition, plugin.settings.options, plugin.offload); });
  return kernel;
}

constexpr litert::Registration registration{
    .init = make_kernel,
    .free = [](litert::Context*, void* kernel) { delete static_cast<Kernel*>(kernel); },
    .prepare = call_kernel<&Kernel::prepare>,
    .invoke = call_kernel<&Kernel::invoke>,
    .custom_name = "Ulna",
    .version = 1,
};

void take_nodes(litert::Context& context, Plugin& plugin) {
  const auto offer = std::make_shared<Offer>(context);
  const Indices nodes = choose_nodes(*offer);
  const Log& log = plugin.settings.log;
  std::string refusals;
  for (const std::string& refusal : offer->refusals()) {
    log(Level::info, "LiteRT keeps " + refusal);
    refusals += "\n  " + refusal;
  }
  if (plugin.settings.takes_all && !refusals.empty())
    throw Error(ErrorKind::unsupported,
                "disable-tflite-runtime-fallback forbids leaving these to LiteRT:" + refusals);
  log(Level::info, "took " + std::to_string(nodes.size()) + " of a subgraph's " +
                       std::to_string(offer->nodes().size() + offer->refusals().size()) + " nodes");
  if (nodes.empty()) return;

  const std::scoped_lock lock(plugin.mutex);
  plugin.offer = offer;
  const Status status = context.replace_nodes(&context, registration, IndexList(nodes).get(), &plugin.handle);
  plugin.offer.reset();
  if (status != Status::ok) throw Error(ErrorKind::invalid_model, "LiteRT did not hand the nodes over");
}

Status prepare(litert::Context* context, litert::Delegate* handle) {
  return guarded(context, [&] { take_nodes(*context, *static_cast<Plugin*>(handle->data)); });
}

}  // namespace

extern "C" [[gnu::visibility("default")]] litert::Delegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, std::size_t count,
    void (*report_error)(const char*)) {
  try {
    std::optional<armnn::Offload> offload;
    Settings settings = parse_settings({keys, count}, {values, count}, [&](const std::string& folder) {
      return offload.emplace(folder).ids();
    });
    auto* plugin = new Plugin{std::move(settings), std::move(offload)};
    // Asking LiteRT for shapes too would make it prepare the nodes, which fails on a custom operator that
    // only Ulna has.
    plugin->handle = {.data = plugin, .prepare = prepare, .flags = litert::allow_dynamic_tensors};
    return &plugin->handle;
  } catch (const std::exception& error) {
    if (report_error != nullptr) report_error(unstable::printable_lines(error.what()).c_str());
    return nullptr;
  }
}

extern "C" [[gnu::visibility("default")]] void tflite_plugin_destroy_delegate(litert::Delegate* handle) {
  if (handle != nullptr) delete static_cast<Plugin*>(handle->data);
}

}  // namespace ulna::delegate
