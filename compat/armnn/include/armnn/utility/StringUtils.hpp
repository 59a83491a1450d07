#pragma once

#include <algorithm>
#include <cctype>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "armnn/Exceptions.hpp"

namespace armnn::stringUtils {

inline constexpr const char* ulna_spaces = " \t\n\v\f\r";

/// The pieces between any of `separators`. With `compress`, empty ones are left out.
inline std::vector<std::string> StringTokenizer(const std::string& text, const char* separators,
                                                bool compress = true) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start || !compress) pieces.push_back(text.substr(start, end - start));
  }
  return pieces;
}

inline std::string& StringStartTrim(std::string& text, const std::string& unwanted = ulna_spaces) {
  return text.erase(0, text.find_first_not_of(unwanted));
}
inline std::string& StringEndTrim(std::string& text, const std::string& unwanted = ulna_spaces) {
  return text.erase(text.find_last_not_of(unwanted) + 1);
}
inline std::string& StringTrim(std::string& text, const std::string& unwanted = ulna_spaces) {
  return StringStartTrim(StringEndTrim(text, unwanted), unwanted);
}
inline std::string StringTrimCopy(std::string text, const std::string& unwanted = ulna_spaces) {
  return StringTrim(text, unwanted);
}

/// The separator follows the last piece too.
inline std::string StringConcat(const std::vector<std::string>& pieces, const std::string& separator = "") {
  std::string text;
  for (const std::string& piece : pieces) text += piece + separator;
  return text;
}

inline void StringReplaceAll(std::string& text, const std::string& old, const std::string& replacement) {
  for (std::size_t at = 0; !old.empty() && (at = text.find(old, at)) != std::string::npos;
       at += replacement.size())
    text.replace(at, old.size(), replacement);
}

/// Takes true, false, 1 or 0. Anything else throws, or is false.
inline bool StringToBool(const std::string& text, bool throws = true) {
  std::string word = StringTrimCopy(text);
  for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (word == "true" || word == "1") return true;
  if (throws && word != "false" && word != "0") throw InvalidArgumentException("'" + text + "' is no bool");
  return false;
}

}  // namespace armnn::stringUtils
