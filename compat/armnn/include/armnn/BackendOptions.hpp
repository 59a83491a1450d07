// Named options for one backend, or for the network.
#pragma once

#include <cassert>
#include <sstream>
#include <variant>

#include "armnn/BackendId.hpp"

namespace armnn {

struct BackendOptions {
  class Var {
   public:
    explicit Var(bool value) : value_(value) {}
    explicit Var(int value) : value_(value) {}
    explicit Var(unsigned value) : value_(value) {}
    explicit Var(float value) : value_(value) {}
    explicit Var(std::string value) : value_(std::move(value)) {}
    explicit Var(const char* value) : value_(std::string(value)) {}

    bool IsBool() const { return std::holds_alternative<bool>(value_); }
    bool IsInt() const { return std::holds_alternative<int>(value_); }
    bool IsUnsignedInt() const { return std::holds_alternative<unsigned>(value_); }
    bool IsFloat() const { return std::holds_alternative<float>(value_); }
    bool IsString() const { return std::holds_alternative<std::string>(value_); }
    bool AsBool() const { return std::get<bool>(value_); }
    int AsInt() const { return std::get<int>(value_); }
    unsigned AsUnsignedInt() const { return std::get<unsigned>(value_); }
    float AsFloat() const { return std::get<float>(value_); }
    std::string AsString() const { return std::get<std::string>(value_); }
    std::string ToString() const {
      std::ostringstream text;
      std::visit([&](const auto& value) { text << std::boolalpha << value; }, value_);
      return text.str();
    }
    bool operator==(const Var& other) const { return value_ == other.value_; }

   private:
    std::variant<bool, int, unsigned, float, std::string> value_;
  };

  struct BackendOption {
    template <typename Value>
    BackendOption(std::string name, Value value) : name_(std::move(name)), value_(std::move(value)) {}
    std::string GetName() const { return name_; }
    Var GetValue() const { return value_; }

   private:
    std::string name_;
    Var value_;
  };

  explicit BackendOptions(BackendId backend) : backend_(std::move(backend)) {}
  BackendOptions(BackendId backend, std::initializer_list<BackendOption> options)
      : backend_(std::move(backend)), options_(options) {}

  void AddOption(BackendOption option) { options_.push_back(std::move(option)); }
  const BackendId& GetBackendId() const noexcept { return backend_; }
  std::size_t GetOptionCount() const noexcept { return options_.size(); }
  const BackendOption& GetOption(std::size_t index) const { return options_.at(index); }

 private:
  BackendId backend_;
  std::vector<BackendOption> options_;
};

using BackendCapabilities = BackendOptions;
using ModelOptions = std::vector<BackendOptions>;
using NetworkOptions = std::vector<BackendOptions>;

/// Calls `visit(name, value)` for each option of `backend`.
template <typename Visit>
void ParseOptions(const std::vector<BackendOptions>& groups, const BackendId& backend, Visit visit) {
  for (const BackendOptions& group : groups) {
    for (std::size_t i = 0; group.GetBackendId() == backend && i < group.GetOptionCount(); ++i)
      visit(group.GetOption(i).GetName(), group.GetOption(i).GetValue());
  }
}

inline bool ParseBooleanBackendOption(const BackendOptions::Var& value, bool otherwise) {
  return value.IsBool() ? value.AsBool() : otherwise;
}
inline int ParseIntBackendOption(const BackendOptions::Var& value, int otherwise) {
  return value.IsInt() ? value.AsInt() : otherwise;
}
inline std::string ParseStringBackendOption(const BackendOptions::Var& value, const std::string& otherwise) {
  return value.IsString() ? value.AsString() : otherwise;
}

}  // namespace armnn
