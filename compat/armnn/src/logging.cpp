#include <iostream>
#include <mutex>

#include "internal.h"
#include "ulna/unstable/printable.h"

namespace armnn {
namespace {

using compat::level_names;

class StandardErrorSink final : public LogSink {
 public:
  void Consume(const std::string& line) override { std::cerr << line + '\n'; }
};

struct Route {
  bool enabled = false;
  std::vector<std::shared_ptr<LogSink>> sinks = {std::make_shared<StandardErrorSink>()};
};

class Routes {
 public:
  static Routes& all() {
    static Routes routes;
    return routes;
  }

  /// Calls `use` with a level's route, while nothing else can change it.
  auto with(LogSeverity level, const auto& use) {
    const std::scoped_lock lock(mutex_);
    return use(routes_.at(static_cast<std::size_t>(level)));
  }

 private:
  std::mutex mutex_;
  std::array<Route, level_names.size()> routes_{{{false}, {false}, {false}, {true}, {true}, {true}}};
};

}  // namespace

void logging::Channel::Enable(bool enabled) {
  Routes::all().with(level_, [&](Route& route) { route.enabled = enabled; });
}

void logging::Channel::AddSink(std::shared_ptr<LogSink> sink) {
  Routes::all().with(level_, [&](Route& route) { route.sinks.push_back(std::move(sink)); });
}

void logging::Channel::RemoveAllSinks() {
  Routes::all().with(level_, [](Route& route) { route.sinks.clear(); });
}

void write_log(LogSeverity level, const std::string& message) {
  const Route route = Routes::all().with(level, [](const Route& current) { return current; });
  if (!route.enabled) return;
  for (const std::shared_ptr<LogSink>& sink : route.sinks)
    sink->Consume(LevelToString(level) + ": " + ulna::unstable::printable_lines(message));
}

void SetLogFilter(LogSeverity severity) {
  for (std::size_t i = 0; i < level_names.size(); ++i)
    logging::Channel(static_cast<LogSeverity>(i)).Enable(static_cast<LogSeverity>(i) >= severity);
}

void SetAllLoggingSinks(bool to_standard_output, bool to_debug_output, bool) {
  for (std::size_t i = 0; i < level_names.size(); ++i) {
    logging::Channel channel(static_cast<LogSeverity>(i));
    channel.RemoveAllSinks();
    // There is no debugger's output here, so standard error stands in, unless that would say everything
    // twice.
    if (to_standard_output) {
      channel.AddSink(std::make_shared<StandardOutputSink>());
    } else if (to_debug_output) {
      channel.AddSink(std::make_shared<StandardErrorSink>());
    }
  }
}

void ConfigureLogging(bool to_standard_output, bool to_debug_output, LogSeverity severity) {
  SetAllLoggingSinks(to_standard_output, to_debug_output, false);
  SetLogFilter(severity);
}

std::string LevelToString(LogSeverity level) {
  std::string name(level_names.at(static_cast<std::size_t>(level)));
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name;
}

LogSeverity StringToLogLevel(const std::string& level) {
  const auto* found = std::ranges::find(level_names, compat::normalised(level));
  if (found != level_names.end()) return static_cast<LogSeverity>(found - level_names.begin());
  throw Exception(text("there is no log level '{}'; there are {}", level, ulna::join(level_names)));
}

}  // namespace armnn
