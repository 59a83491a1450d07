#include "backends/opencl/tuner.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace ulna::opencl {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();

std::size_t most_tiles(Tuning level) {
  switch (level) {
    case Tuning::none: return 1;
    case Tuning::quick: return 6;
    case Tuning::normal: return 24;
    case Tuning::exhaustive: break;
  }
  return SIZE_MAX;
}

/// The leading tiles tend to be variations on one idea, so each size of tile gets a turn before any has a
/// third.
std::vector<Tile> shortlist(const std::vector<Tile>& tiles, std::size_t count) {
  std::map<std::tuple<Tile::Core, std::int32_t, std::int32_t, bool>, std::size_t> seen;
  std::vector<std::pair<std::size_t, Tile>> ranked;
  for (std::size_t rank = 0; rank < tiles.size(); ++rank) {
    const Tile& tile = tiles[rank];
    const std::size_t earlier = seen[{tile.core, tile.rows, tile.columns, tile.group_x * tile.group_y > 1}]++;
    ranked.emplace_back((rank + 8) * (earlier + 1), tile);
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<std::size_t, Tile>::first);
  std::vector<Tile> chosen;
  for (const auto& [rank, tile] : ranked | std::views::take(std::min(count, tiles.size())))
    chosen.push_back(tile);
  return chosen;
}

}  // namespace

compiler::CacheKey Tuner::key_of(const Launch& first) const {
  // Open sizes count by their order of magnitude.
  Ints sizes(1, std::bit_width(static_cast<std::uint32_t>(first.groups)));
  for (const Argument& argument : first.arguments) {
    if (const auto* size = std::get_if<std::int32_t>(&argument))
      sizes.push_back(std::bit_width(static_cast<std::uint32_t>(*size)));
  }
  compiler::CacheKey key;
  key.add(text("tuning {}", sizes)).add(executor_.queue->device().identity).add(first.source);
  return key;
}

std::optional<Tile> Tuner::recall(const Step& step, const Launch& first) {
  const compiler::CacheKey key = key_of(first);
  const auto [found, is_new] = records_.try_emplace(key.name(), Record{step.tiles.front()});
  Record& record = found->second;
  if (const std::optional<SharedBytes> stored = is_new && disk_ ? disk_->find(key) : std::nullopt) {
    if (stored->bytes.size() == sizeof record) std::memcpy(&record, stored->bytes.data(), sizeof record);
  }
  if (record.level < level_ && step.tiles.size() > 1) return std::nullopt;
  return std::ranges::count(step.tiles, record.tile) > 0 ? record.tile : step.tiles.front();
}

double Tuner::seconds_for(Launch launch, const Built& built, std::span<const Address> addresses,
                          double best) {
  if (!built.program) return never;
  try {
    std::vector<Fault> faults;
    const Call call(std::move(launch), built, faults);
    if (!call.fits(executor_.queue->device())) return never;
    call.bind(executor_, addresses);
    cl_command_queue queue = executor_.timed_queue();
    // Gives the time from one run's end to the next one's, since a short kernel alone is lost in its launch.
    const auto time = [&](int runs) {
      const Owned<cl_event> first = call.enqueue_timed(queue);
      for (int run = 1; run < runs; ++run) call.enqueue(queue, nullptr);
      const Owned<cl_event> last = call.enqueue_timed(queue);
      check(cl().Finish(queue), "time a kernel");
      return time_between(first.get(), last.get()).count() / runs;
    };
    constexpr double burst_seconds = 200e-6;
    double least = time(1);
    const int runs = static_cast<int>(std::clamp(burst_seconds / std::max(least, 1e-6), 1.0, 16.0));
    // A tile that is far behind has lost.
    for (int round = 0; round < 1 || (round < 4 && least < 1.5 * best); ++round)
      least = std::min(least, time(runs));
    return least;
  } catch (const Error&) {
    return never;
  }
}

Tile Tuner::tune(const Step& step, const Launch& first, std::span<const Address> addresses) {
  const std::vector<Tile> tiles = shortlist(step.tiles, most_tiles(level_));
  std::vector<Launch> launches;
  std::ranges::transform(tiles, std::back_inserter(launches), step.generate);
  std::vector<std::string_view> sources;
  sources.reserve(launches.size());
  for (const Launch& launch : launches) sources.emplace_back(launch.source);
  const std::vector<Built> built = executor_.programs.try_once(sources);

  Record record{tiles.front(), level_};
  double best = never;
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    const double seconds = seconds_for(launches[i], built[i], addresses, best);
    log_(text("{} {} {} takes {} us", step.problem, launches[i].name, tiles[i],
              std::round(seconds * 1e8) / 100));
    // Where times are within the noise, the order of promise decides.
    if (seconds < 0.98 * best) std::tie(record.tile, best) = std::pair(tiles[i], seconds);
  }
  // The kernels have run on whatever the arena held.
  executor_.clear_status();
  const compiler::CacheKey key = key_of(first);
  if (disk_ && best != never) disk_->store(key, std::as_bytes(std::span(&record, 1)));
  records_[key.name()] = record;
  return record.tile;
}

}  // namespace ulna::opencl
