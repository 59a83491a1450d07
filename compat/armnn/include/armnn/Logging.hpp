// Until a program configures logging, warnings and errors go to standard error.
#pragma once

#include <algorithm>
#include <iostream>
#include <memory>
#include <sstream>
#include <string>

#include "armnn/UlnaHost.hpp"
#include "armnn/Utils.hpp"

namespace armnn {

void SetLogFilter(LogSeverity severity);
void SetAllLoggingSinks(bool to_standard_output, bool to_debug_output, bool coloured);
LogSeverity StringToLogLevel(const std::string& level);
std::string LevelToString(LogSeverity level);

class LogSink {
 public:
  virtual ~LogSink() = default;
  virtual void Consume(const std::string& line) = 0;
};

class StandardOutputSink : public LogSink {
 public:
  void Consume(const std::string& line) override { std::cout << line + '\n' << std::flush; }
};

/// Collects one message, and logs it when it ends.
class ScopedRecord {
 public:
  explicit ScopedRecord(LogSeverity level) : level_(level) {}
  // NOLINTNEXTLINE(bugprone-exception-escape): as in Arm NN, a sink must not throw.
  ~ScopedRecord() {
    if (ULNA_ARMNN_HOST != nullptr) {
      ULNA_ARMNN_HOST->log(level_, text_.str());
    } else if (level_ >= LogSeverity::Warning) {
      std::cerr << text_.str() + '\n';
    }
  }

  template <typename T>
  ScopedRecord& operator<<(const T& value) {
    text_ << value;
    return *this;
  }

 private:
  LogSeverity level_;
  std::ostringstream text_;
};

namespace logging {

class Channel {
 public:
  explicit Channel(LogSeverity level) : level_(level) {}
  void Enable(bool enabled = true);
  void AddSink(std::shared_ptr<LogSink> sink);
  void RemoveAllSinks();
  ScopedRecord StartNewRecord() const { return ScopedRecord(level_); }

 private:
  LogSeverity level_;
};

enum class Level { trace, debug, info, warning, error, fatal };

}  // namespace logging

template <LogSeverity Severity>
struct SimpleLogger : logging::Channel {
  SimpleLogger() : Channel(Severity) {}
  static SimpleLogger& Get() {
    static SimpleLogger logger;
    return logger;
  }
};

}  // namespace armnn

#define ARMNN_LOG(level) \
  ::armnn::ScopedRecord(static_cast<::armnn::LogSeverity>(::armnn::logging::Level::level))
