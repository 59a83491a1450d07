#include "backend/storage.h"

namespace ulna::backend {

using Region = Location::Region;

StoragePlanner::StoragePlanner(const ir::Graph& graph) {
  slots_.reserve(graph.values().size());
  for (const ir::Value& value : graph.values()) {
    const Location location =
        value.constant ? Location{.fixed = value.constant.bytes().data()} : Location{Region::workspace};
    slots_.push_back({static_cast<ir::ValueId>(slots_.size()), location, value.type.byte_size()});
  }
  for (std::size_t i = 0; i < graph.inputs().size(); ++i)
    slots_[graph.inputs()[i]].location = {Region::input, i};
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    Location& location = slots_[graph.outputs()[i].value].location;
    if (location.region == Region::workspace) location = {Region::output, i};
  }
}

ir::ValueId StoragePlanner::owner_of(ir::ValueId value) const {
  while (slots_[value].owner != value) value = slots_[value].owner;
  return value;
}

void StoragePlanner::touch(ir::ValueId value, std::size_t step) {
  if (value == ir::none) return;
  Slot& slot = slots_[owner_of(value)];
  slot.first_step = std::min(slot.first_step, step);
  slot.last_step = std::max(slot.last_step, step);
}

bool StoragePlanner::try_alias(ir::ValueId view, ir::ValueId value, std::size_t offset) {
  const ir::ValueId owner = owner_of(value);
  if (slots_[view].location.region == Region::workspace) {
    slots_[view].owner = owner;
    slots_[view].offset = slots_[value].offset + offset;
  } else if (slots_[owner].location.region == Region::workspace && slots_[owner].size == slots_[view].size) {
    slots_[owner].owner = view;
  } else {
    return false;
  }
  return true;
}

ir::ValueId StoragePlanner::add_buffer(std::size_t size) {
  const auto id = static_cast<ir::ValueId>(slots_.size());
  slots_.push_back({id, {Region::workspace}, size});
  return id;
}

ir::ValueId StoragePlanner::add_scratch(std::size_t size, std::size_t step) {
  const ir::ValueId id = add_buffer(size);
  touch(id, step);
  return id;
}

ir::ValueId StoragePlanner::add_fixed(const std::byte* data) {
  const ir::ValueId id = add_buffer(0);
  slots_[id].location = {.fixed = data};
  return id;
}

std::size_t StoragePlanner::finish(const ArenaPlanner& planner, std::span<StepInfo> steps) {
  std::vector<Lifetime> lifetimes;
  std::vector<Location*> locations;
  for (std::size_t id = 0; id < slots_.size(); ++id) {
    Slot& slot = slots_[id];
    if (std::cmp_not_equal(slot.owner, id) || slot.location.region != Region::workspace ||
        slot.first_step > slot.last_step)
      continue;
    lifetimes.push_back({slot.size, slot.first_step, slot.last_step});
    locations.push_back(&slot.location);
  }
  const ArenaLayout layout = plan_arena(lifetimes, planner);
  const std::vector<std::size_t> live = live_bytes(lifetimes, steps.size());
  for (std::size_t step = 0; step < steps.size(); ++step) steps[step].live_bytes = live[step];
  for (std::size_t i = 0; i < locations.size(); ++i) locations[i]->offset = layout.offsets[i];
  return layout.size;
}

Location StoragePlanner::location(ir::ValueId value) const {
  if (value == ir::none) return {};
  Location location = slots_[owner_of(value)].location;
  location.offset += slots_[value].offset;
  return location;
}

}  // namespace ulna::backend
