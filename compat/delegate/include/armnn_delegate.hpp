// Arm NN's way to create its LiteRT delegate, for C++17. Link libulna_delegate.so.
#pragma once

#include "DelegateOptions.hpp"

struct TfLiteDelegate;

extern "C" {
TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                              std::size_t count, void (*report_error)(const char*));
void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate);
}

namespace armnnDelegate {

inline DelegateOptions TfLiteArmnnDelegateOptionsDefault() { return {}; }

/// Throws `armnn::InvalidArgumentException` for a bad option, or if none of the backends can run here.
inline TfLiteDelegate* TfLiteArmnnDelegateCreate(const DelegateOptions& options) {
  const std::map<std::string, std::string> pairs = options.keys_and_values();
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : pairs) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  thread_local std::string error;
  TfLiteDelegate* delegate = tflite_plugin_create_delegate(keys.data(), values.data(), keys.size(),
                                                           [](const char* message) { error = message; });
  if (delegate == nullptr) throw armnn::InvalidArgumentException(error);
  return delegate;
}

inline void TfLiteArmnnDelegateDelete(TfLiteDelegate* delegate) { tflite_plugin_destroy_delegate(delegate); }

}  // namespace armnnDelegate
